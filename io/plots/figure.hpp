#pragma once

// Draws figures with Cairo: panels with axes, images, curves and text. Nothing here knows what the values
// mean. Different threads may draw different figures.

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "pipeline/core/range.hpp"

struct _cairo;  // NOLINT(bugprone-reserved-identifier)

namespace beamsift::io {

// Red, green, blue and opacity, each from 0 to 1.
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

// A rectangle, in pixels from the top left of the figure.
struct Box {
  double left;
  double top;
  double width;
  double height;
};

// The values along one side of a panel. `from` is at the left or the bottom. An axis with no label has no
// numbers either.
struct Axis {
  // Returns an axis that covers those values, with a little room at each end.
  static Axis around(double low, double high, std::string label);

  double from;
  double to;
  std::string label;
  double least_step = 0;  // between ticks; 1 keeps them at whole numbers
};

// The values of an image that fills a panel, as [row][column] from its bottom left. NaN is drawn grey.
struct Grid {
  Grid(Index row_count, Index column_count)
      : rows(row_count), columns(column_count), values(row_count * column_count) {}

  float& at(Index row, Index column) { return values[row * columns + column]; }
  std::span<float> row(Index index) { return std::span(values).subspan(index * columns, columns); }

  Index rows;
  Index columns;
  std::vector<float> values;
};

// The values that get the darkest and the lightest colour. Between them, the colour grows with the value at
// first and then with its logarithm, so that noise still shows beside a bright signal.
struct ColourScale {
  double low;
  double high;
};

// Draws in the units of two axes, clipped to their box. Its Figure must outlive it.
class Panel {
 public:
  void image(const Grid& grid, ColourScale scale) const;
  // Joins the points in order. A point with NaN leaves a gap.
  void line(std::span<const Point> points, Colour colour, bool dashed = false) const;
  // `radius` is in pixels.
  void dot(Point centre, double radius, Colour colour) const;
  // Draws a bar from y = 0 up to `top`. `width` is in the units of x.
  void bar(Point top, double width, Colour colour) const;
  // Writes in the panel's top left corner.
  void caption(const std::string& text) const;

 private:
  friend class Figure;
  Panel(_cairo* cairo, Box box, Axis x, Axis y)
      : cairo_(cairo), box_(box), x_(std::move(x)), y_(std::move(y)) {}
  Point pixel(Point value) const;
  // Clips all drawing to the box, for as long as the result lasts.
  std::shared_ptr<void> clip() const;
  void draw_axes() const;

  _cairo* cairo_;
  Box box_;
  Axis x_;
  Axis y_;
};

// One picture, with a title and some lines of notes at its top. Its sizes are in pixels.
class Figure {
 public:
  static constexpr double kWidth = 1000;
  // Panels can start here, below the title and two notes.
  static constexpr double kTop = 84;

  Figure(double height, const std::string& title, std::span<const std::string> notes);

  // Draws the frame and the axes of a new panel.
  Panel panel(Box box, Axis x, Axis y) const;
  // Draws the scale to the right of the box `beside`.
  void colour_bar(Box beside, ColourScale scale, const std::string& label) const;
  // Draws one entry of a legend at that pixel.
  void key(Point at, Colour colour, const std::string& text) const;

  // Returns the bytes of a PNG file. Throws std::runtime_error if anything could not be drawn.
  std::string png() const;

 private:
  std::shared_ptr<_cairo> cairo_;
};

}  // namespace beamsift::io
