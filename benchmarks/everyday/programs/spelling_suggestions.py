"""Suggests a common word for each rare word of the articles, by Levenshtein distance."""

import string
import sys
from collections import defaultdict
from operator import add

from pyspark import SparkContext

PUNCTUATION = str.maketrans("", "", string.punctuation + string.digits)


def levenshtein(s, t):
    table = [[0] * (len(t) + 1) for _ in range(len(s) + 1)]
    for i in range(len(s) + 1):
        table[i][0] = i
    for j in range(len(t) + 1):
        table[0][j] = j
    for i in range(1, len(s) + 1):
        for j in range(1, len(t) + 1):
            cost = 0 if s[i - 1] == t[j - 1] else 1
            table[i][j] = min(table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + cost)
    return table[-1][-1]


def suggest(word):
    best, best_distance = None, float("inf")
    for candidate in dictionary.value.get(word[0], []):
        if abs(len(candidate) - len(word)) > 2:
            continue
        distance = levenshtein(word, candidate)
        if distance < best_distance:
            best, best_distance = candidate, distance
    return word, best, best_distance


sc = SparkContext.getOrCreate()
text = sc.textFile(sys.argv[1] + "/articles/*").map(lambda line: line.split("\t")[-1])
words = text.flatMap(lambda t: t.translate(PUNCTUATION).lower().split())
counts = words.map(lambda w: (w, 1)).reduceByKey(add).cache()

by_letter = defaultdict(list)
for word, _ in counts.takeOrdered(800, key=lambda x: (-x[1], x[0])):
    by_letter[word[0]].append(word)
dictionary = sc.broadcast(dict(by_letter))

rare = counts.filter(lambda x: x[1] <= 3).keys()
fixes = rare.map(suggest).filter(lambda x: x[2] <= 3).cache()
print(sorted(fixes.map(lambda x: x[2]).countByValue().items()))
for word, best, distance in fixes.takeOrdered(25, key=lambda x: (x[2], -len(x[0]), x[0])):
    print("{} -> {} ({})".format(word, best, distance))
sc.stop()
