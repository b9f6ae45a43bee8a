"""Factors the ratings by alternating least squares, with Gaussian elimination on plain lists."""

import math
import random
import sys

from pyspark import SparkContext

RANK = 5
ITERATIONS = 3
LAMBDA = 0.2


def parse_rating(line):
    user, movie, stars, stamp = line.split("::")
    return int(user), int(movie), float(stars), int(stamp)


def dot(u, v):
    return sum(a * b for a, b in zip(u, v, strict=True))


def solve(matrix, rhs):
    """Solves matrix * x = rhs, with partial pivoting."""
    n = len(rhs)
    rows = [[*matrix[i], rhs[i]] for i in range(n)]
    for col in range(n):
        pivot = max(range(col, n), key=lambda r: abs(rows[r][col]))
        rows[col], rows[pivot] = rows[pivot], rows[col]
        for r in range(col + 1, n):
            factor = rows[r][col] / rows[col][col]
            for c in range(col, n + 1):
                rows[r][c] -= factor * rows[col][c]
    x = [0.0] * n
    for i in reversed(range(n)):
        x[i] = (rows[i][n] - dot(rows[i][i + 1 : n], x[i + 1 :])) / rows[i][i]
    return x


def least_squares(rated, factors):
    gram = [[0.0] * RANK for _ in range(RANK)]
    rhs = [0.0] * RANK
    for other, stars in rated:
        vector = factors[other]
        for i in range(RANK):
            rhs[i] += stars * vector[i]
            for j in range(RANK):
                gram[i][j] += vector[i] * vector[j]
    for i in range(RANK):
        gram[i][i] += LAMBDA * len(rated)
    return solve(gram, rhs)


def update(grouped, fixed):
    return grouped.mapValues(lambda rated: least_squares(rated, fixed.value)).collectAsMap()


def rmse(ratings, users, movies):
    def squared_error(rating):
        user, movie, stars, _ = rating
        if user in users.value and movie in movies.value:
            guess = max(1.0, min(5.0, dot(users.value[user], movies.value[movie])))
        else:
            guess = 3.0
        return (stars - guess) ** 2

    return math.sqrt(ratings.map(squared_error).mean())


def main():
    sc = SparkContext(appName="AlsRecommender")
    ratings = sc.textFile(sys.argv[1] + "/ratings/*").map(parse_rating)
    train = ratings.filter(lambda r: r[3] % 10 < 8).cache()
    test = ratings.filter(lambda r: r[3] % 10 >= 8).cache()
    by_user = train.map(lambda r: (r[0], (r[1], r[2]))).groupByKey().mapValues(sorted).cache()
    by_movie = train.map(lambda r: (r[1], (r[0], r[2]))).groupByKey().mapValues(sorted).cache()

    rng = random.Random(42)
    movie_ids = sorted(by_movie.keys().collect())
    movies = sc.broadcast({movie: [rng.random() for _ in range(RANK)] for movie in movie_ids})
    for iteration in range(1, ITERATIONS + 1):
        users = sc.broadcast(update(by_user, movies))
        movies = sc.broadcast(update(by_movie, users))
        print(f"Iteration {iteration}: test RMSE = {rmse(test, users, movies):.4f}")

    def recommend(entry):
        user, rated = entry
        seen = {movie for movie, _ in rated}
        scores = [
            (round(dot(users.value[user], vector), 3), movie)
            for movie, vector in movies.value.items()
            if movie not in seen
        ]
        return user, sorted(scores, reverse=True)[:3]

    with open(sys.argv[1] + "/movies.txt", encoding="utf-8") as file:
        titles = {int(line.split("::")[0]): line.split("::")[1] for line in file}
    for user, best in sorted(by_user.filter(lambda x: x[0] < 30).map(recommend).collect()):
        print(user, "; ".join(f"{titles[movie]} {score:.2f}" for score, movie in best))
    sc.stop()


if __name__ == "__main__":
    main()
