"""Pointwise mutual information of words that stand near each other, counted in stripes."""

import argparse
import math
import re
import string
import unicodedata

from pyspark import SparkContext

STOP_WORDS = frozenset(["the", "and", "that", "was", "for", "with", "from", "this", "not", "but"])
NO_PUNCTUATION = str.maketrans("", "", string.punctuation + string.digits)


def strip_accents(word):
    if word.isascii():
        return word
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))


def tokenize(sentence):
    words = (word.removesuffix("'s").translate(NO_PUNCTUATION) for word in sentence.lower().split())
    return [strip_accents(word) for word in words if len(word) > 2 and word not in STOP_WORDS]


def stripes(words, window, vocabulary):
    words = [word for word in words if word in vocabulary]
    for i, word in enumerate(words):
        stripe = {}
        for other in words[max(0, i - window) : i] + words[i + 1 : i + 1 + window]:
            if other != word:
                stripe[other] = stripe.get(other, 0) + 1
        if stripe:
            yield word, stripe


def add_stripes(a, b):
    for word, count in b.items():
        a[word] = a.get(word, 0) + count
    return a


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input")
    parser.add_argument("output")
    parser.add_argument("--window", type=int, default=3)
    parser.add_argument("--min-word", type=int, default=10)
    parser.add_argument("--min-pair", type=int, default=3)
    args = parser.parse_args()

    sc = SparkContext(appName="WordAssociations")
    texts = sc.textFile(args.input + "/articles/*").map(lambda line: line.split("\t", 2)[-1])
    sentences = texts.flatMap(lambda text: re.split(r"[.?!]\s*", text)).map(tokenize).cache()
    counts = sentences.flatMap(lambda words: words).countByValue()
    vocabulary = sc.broadcast({word for word, n in counts.items() if n >= args.min_word})

    matrix = sentences.flatMap(lambda words: stripes(words, args.window, vocabulary.value))
    matrix = matrix.reduceByKey(add_stripes).cache()
    margins = sc.broadcast(matrix.mapValues(lambda stripe: sum(stripe.values())).collectAsMap())
    total = sum(margins.value.values())

    def associates(entry):
        word, stripe = entry
        scored = []
        for other, together in stripe.items():
            if together >= args.min_pair:
                pmi = math.log2(together * total / (margins.value[word] * margins.value[other]))
                if pmi > 0:
                    scored.append((other, round(pmi, 4), together))
        scored.sort(key=lambda s: (-s[1], s[0]))
        return word, scored[:5]

    best = matrix.map(associates).filter(lambda x: len(x[1]) > 0).cache()
    print(len(vocabulary.value), "words,", total, "pairs,", best.count(), "words with associates")
    pairs = best.flatMapValues(lambda scored: scored).filter(lambda x: x[0] < x[1][0])
    for word, (other, pmi, together) in pairs.takeOrdered(20, lambda x: (-x[1][1], x)):
        print(f"({word}, {other})\t{pmi:.4f}\t{together}")
    best.sortByKey().map(
        lambda x: x[0] + "\t" + " ".join(f"{other}:{pmi:.2f}" for other, pmi, _ in x[1])
    ).saveAsTextFile(args.output + "/associations")
    sc.stop()


if __name__ == "__main__":
    main()
