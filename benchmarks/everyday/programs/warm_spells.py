"""Moving averages and warm spells of each station, with a secondary sort, groupby and a deque."""

import sys
from collections import deque
from itertools import groupby
from operator import itemgetter

from pyspark import SparkContext

WINDOW = 14
WARM = 70.0
PARTITIONS = 4


def parse_line(line):
    fields = line.split(",")
    fahrenheit = float(fields[2]) * 0.1 * (9.0 / 5.0) + 32.0
    return (fields[0], int(fields[1]), round(fahrenheit, 1)), int(fields[3])


def summarize(partition):
    for station, readings in groupby(partition, key=lambda r: r[0][0]):
        window = deque(maxlen=WINDOW)
        run = longest = jumps = rain = 0
        ended = None
        for (_, day, temperature), tenths in readings:
            rain += tenths
            if len(window) == WINDOW:
                average = sum(window) / WINDOW
                if abs(temperature - average) > 12:
                    jumps += 1
                run = run + 1 if average > WARM else 0
                if run > longest:
                    longest, ended = run, day
            window.append(temperature)
        yield station, longest, ended, jumps, rain / 10


def pretty(day):
    year, rest = divmod(day, 10000)
    return "%04d-%02d-%02d" % (year, rest // 100, rest % 100)


sc = SparkContext(appName="WarmSpells")
readings = sc.textFile(sys.argv[1] + "/weather/*").filter(lambda x: ",-9999," not in x)
ordered = readings.map(parse_line).repartitionAndSortWithinPartitions(
    PARTITIONS, lambda key: int(key[0][2:]) % PARTITIONS
)
stations = ordered.mapPartitions(summarize).filter(lambda s: s[2] is not None).collect()

print(len(stations), "stations had a warm spell")
for station, longest, ended, jumps, rain in sorted(stations, key=itemgetter(1, 0))[::-1][:30]:
    print(f"{station}: {longest} readings until {pretty(ended)}, {jumps} jumps, {rain:.1f} mm")
sc.stop()
