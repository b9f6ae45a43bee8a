"""Flattens JSON events, folds them into a profile for each user, and saves those as JSON lines."""

import json
import os
import sys
from datetime import datetime

from pyspark import SparkConf, SparkContext

REQUIRED = ("id", "time", "type", "user_id")


def flatten(record, prefix=""):
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat.update(flatten(value, prefix + key + "_"))
        elif value is not None:
            flat[prefix + key] = value
    return flat


def read_events(lines):
    for line in lines:
        try:
            event = flatten(json.loads(line))
        except json.JSONDecodeError:
            continue
        if all(field in event for field in REQUIRED):
            yield event["user_id"], event


def new_profile():
    return {"first": None, "last": None, "counts": {}, "devices": set(), "cents": 0, "cart": set()}


def widen(profile, first, last):
    if profile["first"] is None or first < profile["first"]:
        profile["first"] = first
    if profile["last"] is None or last > profile["last"]:
        profile["last"] = last


def add_event(profile, event):
    kind = event["type"]
    widen(profile, event["time"], event["time"])
    profile["counts"][kind] = profile["counts"].get(kind, 0) + 1
    profile["devices"].add(event.get("device", "unknown"))
    if kind == "purchase":
        for item in event["items"]:
            profile["cents"] += item["qty"] * round(item["price"] * 100)
    elif kind == "add_to_cart":
        profile["cart"].update(item["sku"] for item in event["items"])
    return profile


def merge_profiles(left, right):
    widen(left, right["first"], right["last"])
    for kind, count in right["counts"].items():
        left["counts"][kind] = left["counts"].get(kind, 0) + count
    left["devices"] |= right["devices"]
    left["cart"] |= right["cart"]
    left["cents"] += right["cents"]
    return left


def finish(user, profile, categories):
    span = datetime.fromisoformat(profile["last"]) - datetime.fromisoformat(profile["first"])
    if profile["cents"] >= 100_000:
        tier = "gold"
    elif profile["cents"] > 0:
        tier = "buyer"
    elif profile["cart"]:
        tier = "hesitant"
    else:
        tier = "browser"
    return {
        "user": user,
        "tier": tier,
        "active_days": span.days + 1,
        "events": profile["counts"],
        "devices": sorted(profile["devices"]),
        "spent": profile["cents"] / 100,
        "interests": sorted({categories.get(sku, "Other") for sku in profile["cart"]}),
    }


def main(source, target):
    sc = SparkContext(conf=SparkConf().setAppName("UserProfiles"))
    catalogue = sc.textFile(os.path.join(source, "products.txt")).map(lambda s: s.split("|"))
    categories = sc.broadcast(catalogue.map(lambda p: (p[0], p[2])).collectAsMap())

    profiles = (
        sc.textFile(os.path.join(source, "events", "*"))
        .mapPartitions(read_events)
        .aggregateByKey(new_profile(), add_event, merge_profiles)
        .map(lambda pair: finish(pair[0], pair[1], categories.value))
        .cache()
    )
    lines = profiles.sortBy(lambda p: p["user"]).map(lambda p: json.dumps(p, sort_keys=True))
    lines.saveAsTextFile(os.path.join(target, "profiles"))

    interests = profiles.flatMap(lambda p: [(p["tier"], name) for name in p["interests"]])
    for (tier, name), users in sorted(interests.countByValue().items()):
        print(tier, name, users, sep="\t")
    sc.stop()


if __name__ == "__main__":
    main(*sys.argv[1:3])
