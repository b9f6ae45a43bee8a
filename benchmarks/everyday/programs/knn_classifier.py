"""k nearest neighbours on scaled features, against a broadcast training set."""

import math
import sys
from collections import Counter

from pyspark import SparkContext

K = 7


def parse_point(line):
    label, *features = line.split(" ")
    return int(label), tuple(float(x) for x in features)


def euclidean(p, q):
    total = 0.0
    for i in range(len(p)):
        total += (p[i] - q[i]) ** 2
    return math.sqrt(total)


def classify(features, training):
    distances = [(euclidean(features, other), label) for label, other in training]
    distances.sort()
    votes = Counter(label for _, label in distances[:K])
    return votes.most_common(1)[0][0]


sc = SparkContext(appName="KNN")
points = sc.textFile(sys.argv[1] + "/points/*").map(parse_point).cache()

lows = points.values().reduce(lambda a, b: tuple(map(min, a, b)))
highs = points.values().reduce(lambda a, b: tuple(map(max, a, b)))


def scale(point):
    return point[0], [(x - lo) / (hi - lo) for x, lo, hi in zip(point[1], lows, highs)]


# The last digits of a feature are as good as random, and make the split repeatable.
numbered = points.map(lambda p: (scale(p), round(abs(p[1][0]) * 10000)))
train = sc.broadcast(numbered.filter(lambda x: x[1] % 200 == 0).keys().collect())
test = numbered.filter(lambda x: x[1] % 8 == 1).keys()

confusion = test.map(lambda p: (p[0], classify(p[1], train.value))).countByValue()
tp, fp, fn, tn = confusion[1, 1], confusion[0, 1], confusion[1, 0], confusion[0, 0]
print("TP", tp, "FP", fp, "FN", fn, "TN", tn)
print("Accuracy:", round((tp + tn) / (tp + fp + fn + tn), 4))
print("F1:", round(2 * tp / (2 * tp + fp + fn), 4))
sc.stop()
