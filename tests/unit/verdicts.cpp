#include "pipeline/beams/verdict.hpp"
#include "pipeline/core/errors.hpp"
#include "tests/support/backend.hpp"
#include "tests/support/catch.hpp"

namespace beamsift::test {
namespace {

// A square grid by rows, 0.01 degrees apart, that straddles RA 0.
BeamSettings square_grid(Index side) {
  BeamSettings settings;
  for (Index beam = 0; beam < side * side; ++beam) {
    const Index row = beam / side;
    settings.positions.push_back(
        {std::fmod(359.98 + 0.01 * static_cast<double>(beam % side), 360), 0.01 * static_cast<double>(row)});
  }
  return settings;
}

// The first of `lit` has the fit. All other beams hold noise, and the mean what the references give it.
Coincidence judged(const BeamField& field, const std::vector<BeamSnr>& lit, Random& random) {
  std::vector<Sighting> sightings(field.searched());
  for (Sighting& sighting : sightings) sighting = {Sighting::Kind::summed, random.normal()};
  for (const auto& [beam, snr] : lit) sightings[beam] = {Sighting::Kind::summed, snr + sightings[beam].snr};
  sightings[lit.front().beam].kind = Sighting::Kind::fitted;
  if (field.cancels()) {
    double sum = 0;
    for (const Index beam : field.references) sum += sightings[beam].snr;
    sightings[field.mean()] = {Sighting::Kind::summed, sum / std::sqrt(field.references.size())};
  }
  return {field, sightings, lit.front().beam};
}

}  // namespace

TEST_CASE("neighbours follow from the usual spacing, across RA 0 and at a pole") {
  const BeamField grid(25, square_grid(5));
  for (Index beam = 0; beam < 25; ++beam)
    CHECK(grid.neighbours(12, beam) == (std::abs(beam % 5 - 2) <= 1 && std::abs(beam / 5 - 2) <= 1));
  const BeamField pole(4, {.positions = {{0, 90}, {10, 89.9}, {190, 89.9}, {100, 89}}});
  CHECK((pole.neighbours(0, 1) && pole.neighbours(0, 2) && !pole.neighbours(1, 2) && !pole.neighbours(0, 3)));
  CHECK_FALSE(BeamField(3, {.positions = {{5, 5}, {5, 5}, {5, 5}}}).mapped());
  CHECK_THROWS_AS(BeamField(26, square_grid(5)), InputError);
  CHECK_THROWS_AS(BeamField(4, {.incoherent = 4}), InputError);
}

TEST_CASE("the rows of a tiling of long beams adjoin") {
  for (const double elongation : {2.0, 5.0}) {
    BeamSettings settings = square_grid(5);
    for (SkyPosition& position : settings.positions) position.dec_deg *= elongation;
    const BeamField field(25, settings);
    for (const Index beam : {7, 11, 13, 17}) CHECK(field.neighbours(12, beam));
    for (const Index beam : {0, 2, 10, 14, 22}) CHECK_FALSE(field.neighbours(12, beam));
    settings.neighbour_deg = 0.015;
    CHECK_FALSE(BeamField(25, settings).neighbours(12, 17));
  }
}

TEST_CASE("beams of a known width share a source only if they overlap") {
  const std::vector<Sighting> in_all(3, {Sighting::Kind::fitted, 40});
  for (const auto& [step_deg, vetoed] :
       {std::pair(1.0, true), std::pair(0.15, true), std::pair(0.004, false)}) {
    const BeamField field(3, {.positions = {{10, 0}, {10, step_deg}, {10, 2 * step_deg}}, .width_deg = 0.05});
    for (const Index beam : {0, 1, 2}) CHECK(Coincidence(field, in_all, beam).vetoed == vetoed);
  }
}

TEST_CASE("a dead beam does not part the beams around it") {
  const BeamField field(25, {.cancel = false, .positions = square_grid(5).positions});
  std::vector<Sighting> sightings(25, {Sighting::Kind::summed, 0});
  sightings[11] = sightings[13] = {Sighting::Kind::fitted, 25};
  CHECK(Coincidence(field, sightings, 11).vetoed);
  sightings[12] = {};
  CHECK_FALSE(Coincidence(field, sightings, 11).vetoed);
}

TEST_CASE("no beam is predicted from itself, a neighbour or the incoherent beam") {
  BeamSettings settings = square_grid(8);
  settings.incoherent = 2;
  const BeamField field(64, settings);
  REQUIRE(field.references.size() == 16);
  CHECK(field.predictors(2) == 0);
  for (Index beam = 3; beam < 64; ++beam) {
    for (unsigned bit = 1; const Index reference : field.references) {
      CHECK(reference != 2);
      CHECK(((field.predictors(beam) & bit) == 0) == field.neighbours(beam, reference));
      bit <<= 1U;
    }
  }
}

TEST_CASE("each rule of coincidence gives its reason") {
  Random random(20);
  BeamSettings settings = square_grid(8);
  settings.incoherent = 63;
  const BeamField mapped(64, settings);
  const BeamField unmapped(64);
  const auto first_beams = [](Index count, double snr) {
    std::vector<BeamSnr> lit{{0, 20}};
    for (Index beam = 1; beam < count; ++beam) lit.push_back({beam, snr});
    return lit;
  };
  const auto reason = [&](const BeamField& field, const std::vector<BeamSnr>& lit) {
    const Coincidence coincidence = judged(field, lit, random);
    CHECK(coincidence.vetoed == (coincidence.reason.find(':') != std::string::npos));
    return coincidence.reason.substr(0, coincidence.reason.find(':'));
  };
  CHECK(reason(mapped, {{27, 20}, {28, 15}, {35, 8}}) == "in 3 of 64 beams");
  CHECK(reason(mapped, {{27, 20}, {28, 18}, {29, 15}, {30, 12}}) == "in 4 of 64 beams");
  CHECK(reason(mapped, {{27, 20}, {0, 15}}) == "in scattered beams");
  CHECK(reason(unmapped, {{27, 20}, {0, 15}}) == "in 2 of 64 beams");
  CHECK(reason(mapped, {{27, 40}, {63, 8}}) == "in 2 of 64 beams");
  CHECK(reason(mapped, {{27, 20}, {63, 25}}) == "incoherent beam");
  CHECK(reason(unmapped, first_beams(64, 6)) == "in most beams");
  CHECK(reason(unmapped, first_beams(20, 10)) == "in many beams");
  CHECK(reason(unmapped, first_beams(10, 10)) == "in 10 of 64 beams");
}

TEST_CASE("noise in the other beams hardly ever vetoes a signal, among 2 beams or 1,024") {
  Random random(21);
  for (const Index side : {2, 3, 4, 8, 32}) {
    for (const BeamSettings& settings : {BeamSettings{}, square_grid(side)}) {
      for (const Index beams : {side * side / 2, side * side}) {
        const BeamField field(beams, settings);
        Index vetoed = 0;
        for (int trial = 0; trial < 2000; ++trial)
          vetoed += judged(field, {{random.integer(0, beams - 1), 9}}, random).vetoed ? 1 : 0;
        CAPTURE(beams, field.mapped());
        CHECK(vetoed <= 2);
      }
    }
  }
}

TEST_CASE("a bright source is not vetoed by its sidelobes") {
  Random random(22);
  for (const BeamSettings& settings : {BeamSettings{}, square_grid(8)}) {
    const BeamField field(64, settings);
    for (const double snr : {30.0, 300.0, 3000.0}) {
      std::vector<BeamSnr> lit{{27, snr}, {28, 0.6 * snr}, {19, 0.4 * snr}};
      for (Index beam = 0; beam < 64; ++beam) {
        if (beam != 27 && beam != 28 && beam != 19) lit.push_back({beam, snr * random.real(0.01, 0.05)});
      }
      const Coincidence coincidence = judged(field, lit, random);
      CAPTURE(snr, coincidence.reason);
      CHECK_FALSE(coincidence.vetoed);
    }
  }
}

}  // namespace beamsift::test
