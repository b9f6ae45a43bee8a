"""Replays an access log through a token bucket for each client, and finds hours of many errors."""

import calendar
import statistics
import sys
from operator import add, itemgetter

from pyspark import SparkContext

MONTHS = {name: number for number, name in enumerate(calendar.month_abbr) if name}
# Requests in a burst, and requests an hour.
PLANS = {"strict": (3, 1), "normal": (5, 4), "generous": (10, 8)}


def to_epoch(stamp):
    day, month, rest = stamp.split("/")
    year, hour, minute, second = map(int, rest.split(":"))
    return calendar.timegm((year, MONTHS[month], int(day), hour, minute, second))


def parse_line(line):
    parts = line.split('"')
    if len(parts) != 7:
        return None
    host, _, _, stamp, _ = parts[0].split()
    method, url, _ = parts[1].split(" ")
    status, size = parts[2].split()
    return {
        "host": host,
        "time": to_epoch(stamp.lstrip("[")),
        "method": method,
        "section": url.partition("?")[0].split("/")[1],
        "status": int(status),
        "bytes": int(size) if size.isdigit() else 0,
        "robot": any(word in parts[5].lower() for word in ("bot", "curl", "spider")),
    }


class TokenBucket:
    def __init__(self, burst, per_hour):
        self.burst = burst
        self.rate = per_hour / 3600
        self.tokens = float(burst)
        self.last = None

    def allow(self, now, cost=1):
        if self.last is not None:
            self.tokens = min(self.burst, self.tokens + (now - self.last) * self.rate)
        self.last = now
        if self.tokens < cost:
            return False
        self.tokens -= cost
        return True


def replay(requests):
    requests = sorted(requests)
    refused = {}
    for plan, limits in PLANS.items():
        bucket = TokenBucket(*limits)
        refused[plan] = len([now for now, cost in requests if not bucket.allow(now, cost)])
    return len(requests), refused


def cost_of(hit):
    return 2 if hit["robot"] or hit["method"] == "POST" else 1


def unusual_hours(hours):
    rates = {hour: errors / total for hour, errors, total in hours if total >= 3}
    if len(rates) < 2:
        return []
    mean, spread = statistics.mean(rates.values()), statistics.stdev(rates.values())
    return [(hour, rate) for hour, rate in rates.items() if rate > mean + 2.5 * spread]


if __name__ == "__main__":
    sc = SparkContext(appName="RateLimits")
    hits = sc.textFile(sys.argv[1] + "/access_log/*").map(parse_line).filter(bool).cache()

    clients = hits.map(lambda h: (h["host"], (h["time"], cost_of(h)))).groupByKey()
    outcomes = clients.mapValues(replay).cache()
    for plan in PLANS:
        limited = outcomes.map(lambda x, plan=plan: x[1][1][plan]).filter(lambda n: n > 0)
        print(f"{plan:<10}{limited.count():>7,} clients{limited.sum():>9,} requests refused")

    traffic = hits.map(itemgetter("host", "bytes")).reduceByKey(add)
    worst = outcomes.join(traffic).takeOrdered(10, key=lambda x: (-x[1][0][1]["normal"], x[0]))
    for host, ((total, refused), size) in worst:
        print(f"{host:<16}{refused['normal'] / total:6.1%} of {total}, {size / 2**20:.1f} MiB")

    alerts = (
        hits.map(lambda h: ((h["section"], h["time"] // 3600), (int(h["status"] >= 400), 1)))
        .reduceByKey(lambda a, b: (a[0] + b[0], a[1] + b[1]))
        .map(lambda x: (x[0][0], (x[0][1], x[1][0], x[1][1])))
        .groupByKey()
        .flatMapValues(unusual_hours)
    )
    for section, (hour, rate) in sorted(alerts.collect()):
        print(f"ALERT /{section} hour {hour}: {rate:.3f}")
    sc.stop()
