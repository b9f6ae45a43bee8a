"""The first step of Girvan-Newman: the betweenness of each edge, from a sample of the nodes."""

import sys
from collections import defaultdict
from operator import add

from pyspark import SparkContext

SAMPLE_EVERY = 8


def shortest_paths(root, graph):
    """Returns the nodes in order of distance, their parents, and their counts of shortest paths."""
    level = {root: 0}
    paths = defaultdict(int, {root: 1})
    parents = defaultdict(list)
    queue, visited = [root], []
    while queue:
        node = queue.pop(0)
        visited.append(node)
        for neighbour in graph[node]:
            if neighbour not in level:
                level[neighbour] = level[node] + 1
                queue.append(neighbour)
            if level[neighbour] == level[node] + 1:
                paths[neighbour] += paths[node]
                parents[neighbour].append(node)
    return visited, parents, paths


def edge_credits(root, graph):
    visited, parents, paths = shortest_paths(root, graph)
    credit = dict.fromkeys(visited, 1.0)
    result = []
    for node in visited[::-1]:
        for parent in parents[node]:
            share = credit[node] * paths[parent] / paths[node]
            credit[parent] += share
            result.append((tuple(sorted((node, parent))), share))
    return result


sc = SparkContext(appName="EdgeBetweenness")
edges = (
    sc.textFile(sys.argv[1] + "/edges/*")
    .filter(lambda line: line and line[0] != "#")
    .map(lambda line: tuple(map(int, line.split("\t"))))
    .filter(lambda edge: edge[0] != edge[1])
)
neighbours = (
    edges.union(edges.map(lambda edge: edge[::-1]))
    .groupByKey(4)
    .mapValues(lambda nodes: sorted(set(nodes)))
    .collectAsMap()
)
graph = sc.broadcast(neighbours)
roots = sorted(neighbours)[::SAMPLE_EVERY]

# Each path is found from both of its ends. The small term keeps exact halves off a rounding tie.
betweenness = (
    sc.parallelize(roots, 4)
    .flatMap(lambda root: edge_credits(root, graph.value))
    .reduceByKey(add)
    .mapValues(lambda total: round(total * SAMPLE_EVERY / 2 + 1e-7, 3))
    .cache()
)
print(f"{len(neighbours)} nodes, {len(roots)} roots, {betweenness.count()} edges on a path")
for (a, b), score in betweenness.takeOrdered(20, key=lambda x: (-x[1], x[0])):
    print(f"({a}, {b}),{score}")

bounds, counts = betweenness.values().histogram([0, 10, 25, 50, 100, 200, 400, 100_000])
for low, count in zip(bounds, counts, strict=False):
    print(f"from {low:>3}: {count}")

load = betweenness.flatMap(lambda x: [(node, round(x[1] * 1000)) for node in x[0]]).reduceByKey(add)
print("Brokers:", [node for node, _ in load.top(10, key=lambda x: (x[1], -x[0]))])
sc.stop()
