// Prints the centres of K clusters of the points in a CSV file with the columns x and y.

#include <algorithm>
#include <cmath>
#include <iostream>

#include <relight/relight.hpp>

struct Point {
  double x;
  double y;

  auto operator<=>(const Point&) const = default;
};
using Points = std::vector<Point>;

struct Total {
  Point sum;
  std::int64_t count;

  Total operator+(const Total& other) const {
    return {{sum.x + other.sum.x, sum.y + other.sum.y}, count + other.count};
  }
};

double squared_distance(Point a, Point b) {
  return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y);
}

std::size_t nearest(Point point, const Points& centres) {
  const auto distance = [&](Point centre) { return squared_distance(point, centre); };
  return std::ranges::min_element(centres, {}, distance) - centres.begin();
}

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: " << argv[0] << " PATH K\n";
    return 2;
  }
  const auto clusters = relight::parse<std::size_t>(argv[2]);
  relight::Context ctx;
  const auto points = ctx.csv_file<Point>(argv[1], {.columns = {"x", "y"}}).cache();

  // Each first centre is the point that is farthest from those before it.
  Points centres{points.first()};
  while (centres.size() < clusters) {
    const auto with_distance = [](Point point, const Points& chosen) {
      return std::pair{squared_distance(point, chosen[nearest(point, chosen)]), point};
    };
    centres.push_back(points.map(with_distance, centres).max().second);
  }

  double moved = INFINITY;
  for (int round = 0; round < 100 && moved > 1e-12; ++round) {
    const auto assign = [](Point point, const Points& current) {
      return std::pair{nearest(point, current), Total{point, 1}};
    };
    moved = 0;
    for (const auto& [index, total] :
         points.map(assign, centres).reduce_by_key(std::plus<>{}).collect()) {
      const Point mean{total.sum.x / total.count, total.sum.y / total.count};
      moved += squared_distance(std::exchange(centres[index], mean), mean);
    }
  }

  for (const Point centre : centres) std::cout << centre.x << '\t' << centre.y << '\n';
}
