#pragma once

// The steps of cleaning that branch too much to be plain loops are written once, for a team of threads. On a
// GPU a team is a block, and on the CPU it is one thread. All of a team's threads take the same steps with
// the same values, except within for_each(). A Team has these functions, which all of its threads must call
// together:
//
//   for_each(count, body)           shares out the calls of body(i)
//   for_each(rows, columns, body)   shares out the calls of body(row, column)
//   sync()                          waits until every thread has come, and can see what the others wrote
//   combine(value, join)            syncs, and returns the values that the threads gathered in the last
//                                   for_each(), joined by join(a, b), which must be commutative. The value
//                                   of a thread that had no work must change nothing in a join
//
// These two are for one thread alone:
//
//   prefetch(address)               starts to bring that memory into a cache
//   take_place(counter)             adds 1 atomically, and returns the old value
//
// A thread of a GPU waits for each load as soon as it uses the value. So long loops load Team::kAtOnce values
// before they use any.

namespace beamsift {

// Joins of values, for Team::combine().
struct JoinBySum {
  template <class T>
  BEAMSIFT_KERNEL T operator()(T a, T b) const {
    return a + b;
  }
};
struct JoinByMost {
  template <class T>
  BEAMSIFT_KERNEL T operator()(T a, T b) const {
    return a < b ? b : a;
  }
};

}  // namespace beamsift
