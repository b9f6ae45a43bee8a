"""Compares two years of sales for each product and city, and saves the changes as CSV."""

import csv
import io
import sys

from pyspark import SparkContext

FIELDS = ["id", "date", "customer", "city", "product", "quantity", "price", "discount"]
REPORT = ["product", "city", "change", "old", "new"]


def read_rows(lines):
    for row in csv.DictReader(lines, fieldnames=FIELDS):
        try:
            quantity = int(row["quantity"])
            cents = int(round(float(row["price"].replace("$", "")) * 100))
            assert quantity > 0 and cents > 0
        except Exception:
            continue
        yield {**row, "city": row["city"].strip().title(), "quantity": quantity, "cents": cents}


def newer(a, b):
    return a if (a["date"], int(a["id"])) > (b["date"], int(b["id"])) else b


def compare(entry):
    (product, city), (old, new) = entry
    if old is None:
        change = "added"
    elif new is None:
        change = "dropped"
    elif abs(new - old) <= 0.1 * old:
        change = "steady"
    else:
        change = "up" if new > old else "down"
    prices = ["" if cents is None else "%d.%02d" % divmod(cents, 100) for cents in (old, new)]
    return dict(zip(REPORT, [product, city, change] + prices))


def to_csv(record):
    buffer = io.StringIO()
    csv.writer(buffer).writerow([record[name] for name in REPORT])
    return buffer.getvalue().strip()


sc = SparkContext(appName="PriceChanges")
rows = sc.textFile(sys.argv[1] + "/sales/*").mapPartitions(read_rows)
latest = rows.keyBy(lambda r: (r["date"][:4], r["product"], r["city"])).reduceByKey(newer).cache()


def snapshot(year):
    return latest.filter(lambda x: x[0][0] == year).map(lambda x: (x[0][1:], x[1]["cents"]))


changes = snapshot("2024").fullOuterJoin(snapshot("2025")).map(compare).cache()
for change, count in sorted(changes.map(lambda c: c["change"]).countByValue().items()):
    print(change.ljust(8), count)
moved = changes.filter(lambda c: c["change"] != "steady")
moved.sortBy(lambda c: (c["product"], c["city"])).map(to_csv).saveAsTextFile(sys.argv[2] + "/moved")
sc.stop()
