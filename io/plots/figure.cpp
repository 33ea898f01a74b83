#include "io/plots/figure.hpp"

#include <cairo-ft.h>
#include <cairo.h>
#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "io/logs/field_records.hpp"
#include "pipeline/core/text.hpp"

// The bytes of DejaVu Sans, from font_file.cpp.in.
extern "C" const FT_Byte beamsift_font_begin[], beamsift_font_end[];

namespace beamsift::io {
namespace {

constexpr double kTextPixels = 13;
constexpr double kTickPixels = 5;

using Surface = std::unique_ptr<cairo_surface_t, decltype(&cairo_surface_destroy)>;

void set_colour(cairo_t* cairo, Colour colour) {
  cairo_set_source_rgba(cairo, colour[0], colour[1], colour[2], colour[3]);
}

// The font is built in, so a plot has its text on a machine with no fonts, and looks the same on every
// machine. It lasts as long as the process. Cairo locks it, so threads may share it.
cairo_font_face_t* built_in_font() {
  static cairo_font_face_t* const font = [] {
    FT_Library library = nullptr;
    FT_Face face = nullptr;
    if (FT_Init_FreeType(&library) != 0 ||
        FT_New_Memory_Face(library, beamsift_font_begin, beamsift_font_end - beamsift_font_begin, 0, &face) !=
            0)
      throw std::runtime_error("cannot draw: the built-in font cannot be read");
    return cairo_ft_font_face_create_for_ft_face(face, 0);
  }();
  return font;
}

struct Lettering {
  double align = 0;  // the share of the text that lies before its anchor
  double size = kTextPixels;
  bool upright = false;
  Colour colour = kInk;
};

// The anchor `at` is halfway up the letters.
void write_text(cairo_t* cairo, Point at, const std::string& any, Lettering style = {}) {
  const std::string text = printable(as_logged(any));
  cairo_save(cairo);
  cairo_set_font_size(cairo, style.size);
  set_colour(cairo, style.colour);
  cairo_text_extents_t extents;
  cairo_text_extents(cairo, text.c_str(), &extents);
  cairo_translate(cairo, std::round(at.x), std::round(at.y));
  if (style.upright) cairo_rotate(cairo, -std::numbers::pi / 2);
  cairo_move_to(cairo, -std::round(style.align * extents.x_advance), std::round(0.36 * style.size));
  cairo_show_text(cairo, text.c_str());
  cairo_new_path(cairo);
  cairo_restore(cairo);
}

struct Tick {
  double value;
  std::string text;
};

// Returns about `count` ticks, at round numbers.
std::vector<Tick> ticks_for(const Axis& axis, double count) {
  const auto [low, high] = std::minmax(axis.from, axis.to);
  const double rough = std::max((high - low) / std::max(count, 2.0), axis.least_step);
  const double decade = std::pow(10, std::floor(std::log10(rough)));
  const double step = decade * (rough > 5 * decade ? 10 : rough > 2 * decade ? 5 : rough > decade ? 2 : 1);
  std::vector<Tick> ticks;
  if (!std::isnormal(step)) return ticks;
  const int decimals = std::max(0, -static_cast<int>(std::floor(std::log10(step) + 1e-9)));
  for (int i = 0; i <= count + 2; ++i) {
    const double value = (std::ceil(low / step) + i) * step + 0.0;
    if (value > high) break;
    ticks.push_back(
        {value, step >= 1e5 ? fmt::format("{:.3g}", value) : fmt::format("{:.{}f}", value, decimals)});
  }
  return ticks;
}

// Returns where a value lies on the scale, from 0 to 1. The scale turns logarithmic above about 4.
double share_of_scale(double value, ColourScale scale) {
  const auto bent = [](double any) { return std::asinh(any / 4); };
  return std::clamp((bent(value) - bent(scale.low)) / (bent(scale.high) - bent(scale.low)), 0.0, 1.0);
}

// Returns 0xRRGGBB. The colours go from dark blue through green to yellow, and get ever lighter.
std::uint32_t pixel_for(double share) {
  constexpr std::array<std::array<double, 3>, 5> kStops{
      {{20, 12, 56}, {52, 74, 134}, {34, 144, 140}, {110, 204, 92}, {254, 240, 80}}};
  if (std::isnan(share)) return 0x909090;
  const double place = share * (kStops.size() - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(place), kStops.size() - 2);
  std::uint32_t pixel = 0;
  for (int i = 0; i < 3; ++i)
    pixel = pixel << 8 | std::lround(std::lerp(kStops[below][i], kStops[below + 1][i],
                                               place - static_cast<double>(below)));
  return pixel;
}

// Fills the box with an image. `share(row, column)` gives each cell's share_of_scale().
template <class Share>
void paint(cairo_t* cairo, Box box, int rows, int columns, const Share& share) {
  const Surface image(cairo_image_surface_create(CAIRO_FORMAT_RGB24, columns, rows), cairo_surface_destroy);
  unsigned char* data = cairo_image_surface_get_data(image.get());
  if (data == nullptr) return;
  for (Index row = 0; row < rows; ++row) {
    auto* pixels = reinterpret_cast<std::uint32_t*>(data + row * cairo_image_surface_get_stride(image.get()));
    for (Index column = 0; column < columns; ++column) pixels[column] = pixel_for(share(row, column));
  }
  cairo_surface_mark_dirty(image.get());
  cairo_save(cairo);
  cairo_translate(cairo, box.left, box.top + box.height);
  cairo_scale(cairo, box.width / columns, -box.height / rows);
  cairo_set_source_surface(cairo, image.get(), 0, 0);
  cairo_pattern_set_filter(cairo_get_source(cairo), CAIRO_FILTER_NEAREST);
  cairo_paint(cairo);
  cairo_restore(cairo);
}

}  // namespace

Axis Axis::around(double low, double high, std::string label) {
  const double room = high > low ? 0.06 * (high - low) : std::max(1e-6 * std::abs(low), 1e-3);
  return {low - room, high + room, std::move(label)};
}

Point Panel::pixel(Point value) const {
  constexpr double kFarthest = 100;  // boxes away; Cairo's coordinates are fixed-point
  const auto share = [&](double at, const Axis& axis) {
    return std::clamp((at - axis.from) / (axis.to - axis.from), -kFarthest, kFarthest);
  };
  return {box_.left + box_.width * share(value.x, x_), box_.top + box_.height * (1 - share(value.y, y_))};
}

std::shared_ptr<void> Panel::clip() const {
  cairo_save(cairo_);
  cairo_rectangle(cairo_, box_.left, box_.top, box_.width, box_.height);
  cairo_clip(cairo_);
  return {cairo_, cairo_restore};
}

void Panel::draw_axes() const {
  const double bottom = box_.top + box_.height;
  const auto mark = [&](double x, double y, double across, double down) {
    cairo_move_to(cairo_, std::floor(x) + 0.5, std::floor(y) + 0.5);
    cairo_rel_line_to(cairo_, across, down);
    cairo_stroke(cairo_);
  };
  set_colour(cairo_, kInk);
  cairo_set_line_width(cairo_, 1);
  cairo_rectangle(cairo_, box_.left - 0.5, box_.top - 0.5, box_.width + 1, box_.height + 1);
  cairo_stroke(cairo_);
  std::vector<Tick> ticks = ticks_for(x_, box_.width / 60);
  if (!ticks.empty() && ticks.back().text.size() > 6) ticks = ticks_for(x_, box_.width / 120);
  for (const auto& [value, text] : ticks) {
    const double x = pixel({value, 0}).x;
    mark(x, bottom, 0, kTickPixels);
    if (!x_.label.empty()) write_text(cairo_, {x, bottom + 15}, text, {.align = 0.5});
  }
  for (const auto& [value, text] : ticks_for(y_, std::max(box_.height / 36, 4.0))) {
    const double y = pixel({0, value}).y;
    mark(box_.left - 1, y, -kTickPixels, 0);
    if (!y_.label.empty()) write_text(cairo_, {box_.left - 9, y}, text, {.align = 1});
  }
  write_text(cairo_, {box_.left + box_.width / 2, bottom + 35}, x_.label, {.align = 0.5});
  write_text(cairo_, {box_.left - 62, box_.top + box_.height / 2}, y_.label, {.align = 0.5, .upright = true});
}

void Panel::image(const Grid& grid, ColourScale scale) const {
  const auto clipped = clip();
  paint(cairo_, box_, static_cast<int>(grid.rows), static_cast<int>(grid.columns),
        [&](Index row, Index column) {
          return share_of_scale(grid.values[row * grid.columns + column], scale);
        });
}

void Panel::line(std::span<const Point> points, Colour colour, bool dashed) const {
  constexpr std::array kDashes{5.0, 5.0};
  const auto clipped = clip();
  for (const Point& point : points) {
    const auto [x, y] = pixel(point);
    std::isnan(x + y) ? cairo_new_sub_path(cairo_) : cairo_line_to(cairo_, x, y);
  }
  set_colour(cairo_, colour);
  cairo_set_dash(cairo_, kDashes.data(), dashed ? kDashes.size() : 0, 0);
  cairo_set_line_width(cairo_, 1.3);
  cairo_set_line_join(cairo_, CAIRO_LINE_JOIN_ROUND);
  cairo_stroke(cairo_);
}

void Panel::dot(Point centre, double radius, Colour colour) const {
  const auto clipped = clip();
  const auto [x, y] = pixel(centre);
  cairo_arc(cairo_, x, y, radius, 0, 2 * std::numbers::pi);
  set_colour(cairo_, colour);
  cairo_fill(cairo_);
}

void Panel::bar(Point top, double width, Colour colour) const {
  const auto clipped = clip();
  const Point foot = pixel({top.x, 0});
  const Point corner = pixel({top.x + width / 2, top.y});
  const double half = std::max(corner.x - foot.x, 1.0);
  cairo_rectangle(cairo_, foot.x - half, corner.y, 2 * half, foot.y - corner.y);
  set_colour(cairo_, colour);
  cairo_fill(cairo_);
}

void Panel::caption(const std::string& text) const {
  const auto clipped = clip();
  cairo_text_extents_t extents;
  cairo_text_extents(cairo_, printable(as_logged(text)).c_str(), &extents);
  cairo_rectangle(cairo_, box_.left, box_.top, extents.x_advance + 12, 20);
  set_colour(cairo_, kWhite);
  cairo_fill(cairo_);
  write_text(cairo_, {box_.left + 6, box_.top + 10}, text);
}

Figure::Figure(double height, const std::string& title, std::span<const std::string> notes) {
  const Surface surface(
      cairo_image_surface_create(CAIRO_FORMAT_RGB24, static_cast<int>(kWidth), static_cast<int>(height)),
      cairo_surface_destroy);
  cairo_.reset(cairo_create(surface.get()), cairo_destroy);
  cairo_t* cairo = cairo_.get();
  cairo_set_source_rgb(cairo, 1, 1, 1);
  cairo_paint(cairo);
  cairo_set_font_face(cairo, built_in_font());
  cairo_set_font_size(cairo, kTextPixels);
  cairo_font_options_t* options = cairo_font_options_create();
  cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
  cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_SLIGHT);
  cairo_set_font_options(cairo, options);
  cairo_font_options_destroy(options);
  write_text(cairo, {16, 20}, title, {.size = 17});
  for (double y = 25; const std::string& note : notes)
    write_text(cairo, {16, y += 18}, note, {.colour = kFaintInk});
}

Panel Figure::panel(Box box, Axis x, Axis y) const {
  Panel panel(cairo_.get(), box, std::move(x), std::move(y));
  panel.draw_axes();
  return panel;
}

void Figure::colour_bar(Box beside, ColourScale scale, const std::string& label) const {
  constexpr int kShades = 64;
  const Box box{beside.left + beside.width + 10, beside.top, 12, beside.height};
  paint(cairo_.get(), box, kShades, 1,
        [](Index row, Index) { return static_cast<double>(row) / (kShades - 1); });
  double last_y = INFINITY;
  const auto mark = [&](double value) {
    const double y = box.top + box.height * (1 - share_of_scale(value, scale));
    if (value < scale.low || value > scale.high || last_y - y < 22) return;
    write_text(cairo_.get(), {box.left + 16, last_y = y}, fmt::format("{:.4g}", value), {.size = 11});
  };
  mark(0);
  for (int decade = 0; decade < 12; ++decade) {
    for (const int digit : {1, 2, 5}) mark(digit * std::pow(10, decade));
  }
  write_text(cairo_.get(), {box.left + 56, box.top + box.height / 2}, label, {.align = 0.5, .upright = true});
}

void Figure::key(Point at, Colour colour, const std::string& text) const {
  cairo_arc(cairo_.get(), at.x, at.y, 5, 0, 2 * std::numbers::pi);
  set_colour(cairo_.get(), colour);
  cairo_fill(cairo_.get());
  write_text(cairo_.get(), {at.x + 10, at.y}, text);
}

std::string Figure::png() const {
  std::string bytes;
  const auto append = [](void* target, const unsigned char* data, unsigned count) {
    static_cast<std::string*>(target)->append(data, data + count);
    return CAIRO_STATUS_SUCCESS;
  };
  cairo_status_t status = cairo_status(cairo_.get());
  if (status == CAIRO_STATUS_SUCCESS)
    status = cairo_surface_write_to_png_stream(cairo_get_target(cairo_.get()), append, &bytes);
  if (status != CAIRO_STATUS_SUCCESS)
    throw std::runtime_error(fmt::format("cannot draw: {}", cairo_status_to_string(status)));
  return bytes;
}

}  // namespace beamsift::io
