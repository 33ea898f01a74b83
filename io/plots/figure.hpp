#pragma once

// Drawing with Cairo. Nothing here knows what is drawn.

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "pipeline/core/range.hpp"

struct _cairo;  // NOLINT(bugprone-reserved-identifier)

namespace beamsift::io {

// Red, green, blue and opacity.
using Colour = std::array<double, 4>;
constexpr Colour kInk{0.1, 0.1, 0.12, 1};
constexpr Colour kFaintInk{0.45, 0.45, 0.48, 1};
constexpr Colour kBlue{0, 0.45, 0.7, 0.85};
constexpr Colour kOrange{0.9, 0.45, 0, 0.85};
constexpr Colour kWhite{1, 1, 1, 0.85};

struct Point {
  double x;
  double y;
};

// In pixels from the top left.
struct Box {
  double left;
  double top;
  double width;
  double height;
};

// `from` is at the left or the bottom. With no label it has no numbers either.
struct Axis {
  // Around the values, with a little room.
  static Axis around(double low, double high, std::string label);

  double from;
  double to;
  std::string label;
  double least_step = 0;
};

// Values that fill a panel, from its bottom left. NaN is drawn grey.
struct Grid {
  Grid(Index row_count, Index column_count)
      : rows(row_count), columns(column_count), values(row_count * column_count) {}

  float& at(Index row, Index column) { return values[row * columns + column]; }
  std::span<float> row(Index index) { return std::span(values).subspan(index * columns, columns); }

  Index rows;
  Index columns;
  std::vector<float> values;
};

// Colours grow with the value at first, and then with its logarithm, so noise shows beside a bright signal.
struct ColourScale {
  double low;
  double high;
};

// Draws in the units of two axes, clipped to their box. Its figure must outlive it.
class Panel {
 public:
  void image(const Grid& grid, ColourScale scale) const;
  // NaN leaves a gap.
  void line(std::span<const Point> points, Colour colour, bool dashed = false) const;
  void dot(Point centre, double radius, Colour colour) const;
  void bar(Point top, double width, Colour colour) const;
  // In its top left corner.
  void caption(const std::string& text) const;

 private:
  friend class Figure;
  Panel(_cairo* cairo, Box box, Axis x, Axis y)
      : cairo_(cairo), box_(box), x_(std::move(x)), y_(std::move(y)) {}
  Point pixel(Point value) const;
  std::shared_ptr<void> clip() const;
  void draw_axes() const;

  _cairo* cairo_;
  Box box_;
  Axis x_;
  Axis y_;
};

class Figure {
 public:
  static constexpr double kWidth = 1000;
  // Below the titles.
  static constexpr double kTop = 84;

  Figure(double height, const std::string& title, std::span<const std::string> notes);

  Panel panel(Box box, Axis x, Axis y) const;
  // To the right of that box.
  void colour_bar(Box beside, ColourScale scale, const std::string& label) const;
  void key(Point at, Colour colour, const std::string& text) const;

  // Throws std::runtime_error if anything could not be drawn.
  std::string png() const;

 private:
  std::shared_ptr<_cairo> cairo_;
};

}  // namespace beamsift::io
