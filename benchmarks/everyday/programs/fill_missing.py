"""Fills the bad cells of a sales export with each product's median, and flags outliers by IQR."""

import re
import sys

from pyspark import SparkContext

NUMBER_WORDS = {"one": 1, "two": 2, "three": 3}
MISSING = {"", "n/a", "null", "none"}
PRICE = re.compile(r"^\$?(\d+\.\d{2})$")


def to_quantity(text):
    text = text.strip().lower()
    if text in MISSING:
        return None
    if text in NUMBER_WORDS:
        return NUMBER_WORDS[text]
    return int(text) if text.isdigit() else None


def to_price(text):
    match = PRICE.match(text.strip())
    return float(match.group(1)) if match else None


def to_order(cells):
    order_id, day, _, city, product, quantity, price, _ = cells
    city = " ".join(city.split()).upper()
    return int(order_id), day[:7], city, product, to_quantity(quantity), to_price(price)


def percentile(ordered, share):
    position = (len(ordered) - 1) * share
    low = int(position)
    high = min(low + 1, len(ordered) - 1)
    return ordered[low] + (ordered[high] - ordered[low]) * (position - low)


def summarize(pairs):
    quantities, prices = zip(*pairs, strict=True)
    totals = sorted(quantity * price for quantity, price in pairs)
    q1, q3 = percentile(totals, 0.25), percentile(totals, 0.75)
    return {
        "quantity": round(percentile(sorted(quantities), 0.5)),
        "price": round(percentile(sorted(prices), 0.5), 2),
        "fence": q3 + 1.5 * (q3 - q1),
    }


def repair(order):
    order_id, month, city, product, quantity, price = order
    usual = typical.value.get(product)
    if usual is None:
        return order_id, month, city, 0, "unknown product"
    notes = []
    if quantity is None:
        quantity = usual["quantity"]
        notes.append("quantity")
    if price is None:
        price = usual["price"]
        notes.append("price")
    if quantity * price > usual["fence"]:
        notes.append("outlier")
    return order_id, month, city, round(quantity * price * 100), "+".join(notes) or "ok"


sc = SparkContext(appName="FillMissing")
raw = sc.textFile(sys.argv[1] + "/sales/*")
header = raw.first()
rows = raw.filter(lambda line: line != header).map(lambda line: line.split(","))
orders = rows.filter(lambda cells: len(cells) == 8).map(to_order).cache()

complete = orders.filter(lambda o: None not in o).map(lambda o: (o[3], o[4:]))
typical = sc.broadcast(complete.groupByKey().mapValues(list).mapValues(summarize).collectAsMap())
repaired = orders.map(repair)

totals = repaired.map(lambda o: ((o[2], o[4]), (1, o[3]))).foldByKey(
    (0, 0), lambda a, b: (a[0] + b[0], a[1] + b[1])
)
for (city, note), (count, cents) in sorted(totals.collect()):
    print(f"{city:12s} {note:18s} {count:8d} {cents / 100:16,.2f}")

audit = repaired.filter(lambda o: o[-1] != "ok").map(lambda o: ";".join(map(str, o)))
audit.coalesce(1).saveAsTextFile(sys.argv[2] + "/audit")
sc.stop()
