"""A first lab on parallelize: primes, Collatz chains, palindromes and digit sums."""

import math
import sys
from functools import reduce

from pyspark import SparkContext

LIMIT = 1000000


def is_prime(n):
    if n < 2:
        return False
    if n % 2 == 0:
        return n == 2
    for divisor in range(3, int(math.sqrt(n)) + 1, 2):
        if n % divisor == 0:
            return False
    return True


def collatz_length(n):
    steps = 1
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def digits(n):
    return [int(d) for d in str(n)]


sc = SparkContext(appName="NumberPuzzles")
numbers = sc.parallelize(range(1, LIMIT + 1), 8)

primes = numbers.filter(is_prime).cache()
print("Primes:", primes.count(), "largest:", primes.max())
print("Twin pairs:", primes.intersection(primes.map(lambda p: p + 2)).count())
families = primes.groupBy(lambda p: "".join(sorted(str(p)))).mapValues(len)
print("Most permutations:", families.takeOrdered(3, key=lambda x: (-x[1], x[0])))

chains = sc.range(1, LIMIT // 4, numSlices=8).map(lambda n: (collatz_length(n), n))
print("Longest Collatz chains:", chains.top(3))

harshad = numbers.filter(lambda n: n % sum(digits(n)) == 0)
products = harshad.map(lambda n: reduce(lambda x, y: x * y, digits(n)))
total, count = products.aggregate(
    (0, 0), lambda acc, x: (acc[0] + x, acc[1] + 1), lambda a, b: (a[0] + b[0], a[1] + b[1])
)
print("Harshad numbers: %d, mean digit product %.2f" % (count, total / count))

palindromes = primes.map(str).filter(lambda s: s == s[::-1])
palindromes.sortBy(int, numPartitions=1).saveAsTextFile(sys.argv[2] + "/palindromes")
sc.stop()
