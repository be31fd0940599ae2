"""
What Grafana Pyroscope does with a push, if its settings are the defaults. Each rule names the file of its source,
github.com/grafana/pyroscope, that has it. Where its releases differ, the stricter rule is here.
"""
import collections
import gzip
import re
import time
import urllib.parse

# pkg/validation/limits.go
MIB = 1 << 20
RATE, BURST, PROFILE_SIZE = 4 * MIB, 2 * MIB, 4 * MIB
SAMPLES, DEPTH, SAMPLE_LABELS, STRING_LENGTH = 16000, 1000, 100, 65535
SERIES, SERIES_LABELS, NAME_LENGTH, VALUE_LENGTH = 5000, 30, 1024, 2048
OLDEST, NEWEST = 3600, 600

CPU_TIME = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
CPU_SAMPLES = "process_cpu:samples:count:cpu:nanoseconds"

Frame = collections.namedtuple("Frame", "function file line")


class Refusal(Exception):
    """Its arguments are the status and the reason."""


def check(condition, reason, status=422):
    """pkg/ingester/pyroscope/ingest_handler.go: 400 for the query, and 422 for what the distributor finds invalid."""
    if not condition:
        raise Refusal(status, reason)


def read_number(data, at):
    number = shift = 0
    while data[at] & 0x80:
        number |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
    return number | data[at] << shift, at + 1


def numbers(data):
    at = 0
    while at < len(data):
        number, at = read_number(data, at)
        yield number


def fields(data):
    """A protocol buffer, as the list of each field's values."""
    found, at = collections.defaultdict(list), 0
    while at < len(data):
        tag, at = read_number(data, at)
        value, at = read_number(data, at)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        found[tag >> 3].append(value)
    return found


def scalars(data, *wanted):
    found = fields(data)
    return [found.get(field, [0])[-1] for field in wanted]


class Pprof:
    """profile.proto. Stacks are decoded only for a query, so that a push is answered promptly."""

    def __init__(self, body):
        data = gzip.decompress(body)
        self.size, self.fields = len(data), fields(data)
        self.date_ns = self.fields.get(9, [0])[-1]
        self.strings = [string[-STRING_LENGTH:] for string in self.fields[6]]

    def pair(self, data):
        return tuple(self.strings[index].decode() for index in scalars(data, 1, 2))

    def locations(self):
        functions = {number: (self.strings[name].decode(), self.strings[file].decode())
                     for number, name, file in (scalars(data, 1, 2, 4) for data in self.fields[5])}
        return {location[1][0]: [Frame(*functions[function], line)
                                 for function, line in (scalars(data, 1, 2) for data in location[4])]
                for location in map(fields, self.fields[4])}


def parse_name(text):
    """api/model/labelset/labelset.go and validate.go"""
    name, _, rest = text.partition("{")
    check(re.fullmatch(r"[\w./-]+", name.strip(), re.ASCII), "invalid service name", 400)
    labels = {key.strip(): value.strip() for key, value in re.findall("([^=}]*)=([^,}]*)[,}]", rest)}
    check(all(re.fullmatch(r"[\w.]+", key, re.ASCII) for key in labels), "invalid label name", 400)
    return name.strip(), labels


def metric_name(types):
    """metricName in pkg/og/convert/pprof/profile.go"""
    if "wall" in types:
        return "wall"
    kinds = {"cpu": "process_cpu", "alloc_|inuse_|^space$|^objects$": "memory", "mutex_": "mutex", "block_": "block",
             "goroutines": "goroutines"}
    return next((name for each in types for pattern, name in kinds.items() if re.search(pattern, each)), types[-1])


def series_labels(query, types):
    """createLabels, in the same file; and IsLabelAllowedForIngestion in pkg/model/labels.go"""
    service, labels = parse_name(query.get("name", ""))
    return [("__name__", metric_name(types)), ("__delta__", "false"), ("service_name", service),
            ("pyroscope_spy", query.get("spyName", "unknown")),
            *((key, value) for key, value in labels.items() if key == "__session_id__" or not key.startswith("__"))]


def validate_labels(labels):
    """ValidateLabels in pkg/validation/validate.go"""
    labels = [(key.replace(".", "_"), value) for key, value in labels]
    check(len(labels) <= SERIES_LABELS, "too many label names")
    check(len(dict(labels)) == len(labels), "duplicate label name")
    check(re.fullmatch(r"[a-zA-Z_:][\w:]*", dict(labels)["__name__"], re.ASCII), "invalid metric name")
    for key, value in labels:
        check(re.fullmatch(r"[a-zA-Z_]\w*", key, re.ASCII), "invalid label name")
        check(len(key) <= NAME_LENGTH and len(value.encode()) <= VALUE_LENGTH, "label too long")
    return frozenset(labels)


class Pyroscope:
    """`clock` gives seconds since 1970."""

    def __init__(self, clock=time.time):
        self.clock, self.tokens, self.filled = clock, BURST, clock()
        self.stored = collections.defaultdict(dict)  # by type id and labels, and then by millisecond
        self.refusals, self.duplicates = [], 0

    def charge(self, size):
        """rateLimit in pkg/distributor/distributor.go: a token bucket, for the labels and the uncompressed profile."""
        now = self.clock()
        self.tokens, self.filled = min(BURST, self.tokens + (now - self.filled) * RATE), now
        check(size <= self.tokens, "push rate limit exceeded", 429)
        self.tokens -= size

    def validate(self, profile, types):
        """ValidateProfile in pkg/validation/validate.go. Returns the samples of each set of labels."""
        check(-OLDEST < profile.date_ns / 1e9 - self.clock() < NEWEST, "outside of ingestion window")
        check(profile.size <= PROFILE_SIZE, "the profile exceeds the size limit")
        check(len(profile.fields[2]) <= SAMPLES, "the profile exceeds the samples count limit")
        check(not any("-" in name for name in types), "sample type contains -")
        for string in profile.strings:
            string.decode()
        groups = collections.defaultdict(list)
        for sample in map(fields, profile.fields[2]):
            check(len(sample[3]) <= SAMPLE_LABELS, "too many sample labels")
            groups[tuple(sample[3])].append(sample)
        return groups

    def store(self, path, headers, body):
        tenant = headers.get("X-Scope-OrgID", "anonymous")  # ValidTenantID in dskit's tenant/tenant.go
        check(re.fullmatch(r"[\w!.*'()-]{1,150}", tenant, re.ASCII) and tenant not in (".", ".."), "no org id", 401)
        address = urllib.parse.urlsplit(path)
        query = dict(urllib.parse.parse_qsl(address.query, errors="strict"))
        check(address.path == "/ingest" and query.get("format") == "pprof", "not a pprof for /ingest", 404)
        profile = Pprof(body)
        profile.date_ns = profile.date_ns or int(query["from"]) * 10**9  # fixTime in pkg/og/convert/pprof/profile.go
        types = [profile.pair(data) for data in profile.fields[1]]
        names = [name for name, _ in types]
        labels = series_labels(query, names)
        self.charge(profile.size + sum(len(key) + len(value.encode()) for key, value in labels))
        # A sample's labels make a series of their own (extractSampleSeries in pkg/distributor/distributor.go), as
        # does each type, whose id pkg/phlaredb/labels/labels.go builds.
        series = {(":".join([metric_name(names), *pair, *profile.pair(profile.fields[11][0])]),
                   validate_labels(labels + [profile.pair(label) for label in own])): (profile, column, samples)
                  for own, samples in self.validate(profile, names).items() for column, pair in enumerate(types)}
        check(len(self.stored.keys() | series) <= SERIES, "active series limit exceeded", 429)  # ingester/limiter.go
        for key, value in series.items():  # skipDuplicates in pkg/querier/select_merge.go
            self.duplicates += self.stored[key].setdefault(profile.date_ns // 10**6, value) is not value

    def ingest(self, path, headers, body):
        """Returns the status and the text of the answer."""
        try:
            self.store(path, headers, body)
            return 200, ""
        except Refusal as refusal:
            self.refusals.append(refusal.args)
        except UnicodeDecodeError:
            self.refusals.append((422, "invalid utf8 string"))
        return self.refusals[-1]

    def types(self):
        return {type_id for type_id, _ in self.stored}

    def label_values(self, key):
        return {value for _, labels in self.stored for name, value in labels if name == key}

    def select(self, type_id):
        """The total of each stack, whose frames go from the leaf up."""
        # ParseProfileTypeSelector in pkg/model/profile.go
        check(len(type_id.split(":")) == 5, "profile-type selection must have five parts", 400)
        totals, locations = collections.Counter(), {}
        for (kind, _), profiles in self.stored.items():
            for profile, column, samples in profiles.values() if kind == type_id else []:
                frames = locations.get(profile) or locations.setdefault(profile, profile.locations())
                for sample in samples:
                    kept = list(numbers(sample[1][0]))[-DEPTH:]  # ValidateProfile drops the leaf of a deeper one
                    stack = tuple(frame for location in kept for frame in frames[location])
                    totals[stack] += list(numbers(sample[2][0]))[column]
        return totals

    def folded(self, type_id):
        """The same by "root;...;leaf"."""
        totals = collections.Counter()
        for stack, value in self.select(type_id).items():
            totals[";".join(frame.function for frame in reversed(stack))] += value
        return totals
