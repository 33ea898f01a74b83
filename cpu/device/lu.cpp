#include <Eigen/LU>

#include "cpu/device/queue.hpp"

namespace beamsift::cpu {
namespace {

// Solves system number `index`. `Order` is its order, or Eigen::Dynamic for any up to `MaxOrder`. The bound
// keeps Eigen's matrices on the stack.
template <int Order, int MaxOrder>
void solve_one(const LinearSystems& systems, Index index) {
  using Matrix = Eigen::Matrix<double, Order, Order, Eigen::RowMajor, MaxOrder, MaxOrder>;
  using Vector = Eigen::Matrix<double, Order, 1, Eigen::ColMajor, MaxOrder, 1>;
  const Index order = systems.order;
  const Eigen::Map<const Matrix> matrix(systems.matrices + index * order * order, order, order);
  Eigen::Map<Vector> vector(systems.vectors + index * order, order);

  const Eigen::PartialPivLU<Matrix> lu(matrix);
  const Vector solution = lu.solve(vector);
  const double least_pivot = kSingularPivot * matrix.cwiseAbs().maxCoeff();
  const bool solved = (lu.matrixLU().diagonal().array().abs() > least_pivot).all() && solution.allFinite();
  vector = solved ? solution : Vector::Zero(order);
  systems.singular[index] = solved ? 0 : 1;
}

}  // namespace

void CpuQueue::solve(const LinearSystems& systems) {
  // Enough to hide the cost of handing out a task. The number is a judgement, not a measurement.
  constexpr Index kSystemsPerTask = 256;
  const auto solve = systems.order == kSmallSystemOrder ? solve_one<kSmallSystemOrder, kSmallSystemOrder>
                                                        : solve_one<Eigen::Dynamic, kMaxSystemOrder>;
  pool_.for_each(systems.count, kSystemsPerTask, [&](Index index) { solve(systems, index); });
}

}  // namespace beamsift::cpu
