"""Turns an access log into JSON lines without addresses: hashlib, ipaddress and urllib.parse."""

import hashlib
import ipaddress
import json
import os
import sys
from datetime import datetime
from urllib.parse import parse_qs, urlparse

from pyspark import SparkContext

SALT = "spring-export"
BROWSERS = [("bot", "Robot"), ("chrome", "Chrome"), ("firefox", "Firefox"), ("safari", "Safari")]


def browser_of(agent):
    agent = agent.lower()
    return next((name for token, name in BROWSERS if token in agent), "Other")


def scrub(line):
    try:
        prefix, request, result, _, _, agent, _ = line.split('"')
        method, target, _ = request.split(" ")
        status, size = result.split()
    except ValueError:
        return None
    address = prefix[: prefix.index(" ")]
    stamp = prefix[prefix.find("[") + 1 : prefix.find("]")]
    url = urlparse(target)
    record = {
        "visitor": hashlib.sha256((SALT + address).encode()).hexdigest()[:12],
        "subnet": int(ipaddress.ip_address(address)) >> 16 & 0xFF,
        "hour": datetime.strptime(stamp, "%d/%b/%Y:%H:%M:%S %z").strftime("%Y-%m-%dT%H"),
        "method": method,
        "section": url.path.split("/")[1],
        "extension": os.path.splitext(url.path)[1].lstrip(".") or None,
        "status": int(status),
        "bytes": int(size) if size.isdigit() else 0,
        "browser": browser_of(agent),
    }
    if url.query:
        record["term"] = parse_qs(url.query).get("q", [""])[0]
    return record


if __name__ == "__main__":
    sc = SparkContext(appName="AnonymizeLogs")
    lines = sc.textFile(os.path.join(sys.argv[1], "access_log", "*"))
    records = lines.map(scrub).filter(lambda r: r is not None).cache()

    failures = records.filter(lambda r: r["status"] >= 400)
    as_json = failures.map(lambda r: json.dumps(r, sort_keys=True))
    as_json.sortBy(lambda line: line).saveAsTextFile(os.path.join(sys.argv[2], "failures"))

    counts = records.keyBy(lambda r: (r["section"], r["browser"])).countByKey()
    for section, browser in sorted(counts):
        print(f"{section:<8} {browser:<8} {counts[section, browser]:>9,}")
    sc.stop()
