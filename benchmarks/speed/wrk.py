"""HTTP load on loopback, by wrk, for a fixed time."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean
from tempfile import NamedTemporaryFile

import psutil

# USER walks through a permutation of the users, so that no request repeats before all have been asked.
_SCRIPT = """
local requests, tokens, threads, turn = {%(requests)s}, {%(tokens)s}, 0, 0
function setup(thread)
  thread:set("step", %(first)d + threads)
  threads = threads + 1
end
function init()
  math.randomseed(step)
end
local function user()
  return step * 7919 %% %(users)d
end
local function fill(text)
  return text and text:gsub("USER", user()):gsub("ITEM", math.random(%(items)d) - 1)
end
function request()
  turn = turn %% #requests + 1
  local path, body, same_user = unpack(requests[turn])
  step = same_user and step or step + %(threads)d
  if #tokens > 0 then
    wrk.headers["Authorization"] = "Bearer " .. tokens[user() + 1]
  end
  return wrk.format(body and "POST" or "GET", (fill(path)), nil, (fill(body)))
end
function done(total, latency)
  local errors = total.errors
  local failures = errors.status + errors.timeout + errors.connect + errors.read + errors.write
  print(total.requests, total.duration / 1e6, latency:percentile(99) / 1e3, failures)
end
"""


@dataclass(frozen=True)
class Rate:
    per_second: float
    p99_ms: float
    cpu_us: float
    """The server's CPU time for each request, without its database's. It is 0 if the Target has no `pid`."""

    @staticmethod
    def over(runs: Sequence["Rate"]) -> "Rate":
        """The mean of some runs, with the worst p99."""
        per_second = mean(run.per_second for run in runs)
        return Rate(per_second, max(run.p99_ms for run in runs), mean(run.cpu_us for run in runs))

    def __str__(self) -> str:
        cpu = f", {self.cpu_us:,.0f} µs of CPU" if self.cpu_us else ""
        return f"{self.per_second:,.0f}/s, p99 {self.p99_ms:.1f} ms{cpu}"


@dataclass(frozen=True)
class Request:
    """A GET, or with a `body` a POST. USER and ITEM in either stand for ids."""

    path: str
    body: str | None = None
    same_user: bool = False
    """Whether USER is that of the request before."""


@dataclass(frozen=True)
class Target:
    port: int
    key: str
    users: int
    items: int
    prefix: str = ""
    pid: int | None = None
    tokens: Sequence[str] = ()
    """One for each user, to send in place of the key."""

    def load(self, path: str, body: str | None = None, connections: int = 16, seconds: int = 5) -> Rate:
        """The rate of one request."""
        return self.cycle([Request(path, body)], connections, seconds)

    def cycle(self, requests: Sequence[Request], connections: int, seconds: int, first: int = 0) -> Rate:
        """The rate of some requests, which each connection sends in turn, from the `first` user on."""
        # A thread's connections share its script, so only a thread each keeps a connection's order.
        threads = connections if len(requests) > 1 else 1
        table = ", ".join(
            f"{{{self.prefix + each.path!r}, {repr(each.body) if each.body else 'nil'},"
            f" {str(each.same_user).lower()}}}"
            for each in requests
        )
        with NamedTemporaryFile("w", suffix=".lua") as script:
            tokens = ", ".join(map(repr, self.tokens))
            values = {"requests": table, "tokens": tokens, "first": first, "threads": threads}
            script.write(_SCRIPT % (vars(self) | values))
            script.flush()
            headers = ["-H", f"Authorization: Bearer {self.key}", "-H", "Content-Type: application/json"]
            options = [f"-t{threads}", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s"]
            command = ["wrk", *options, "-s", script.name, *headers, f"http://127.0.0.1:{self.port}"]
            cpu_before = self._cpu_seconds()
            output = subprocess.check_output(command, text=True)
            cpu = self._cpu_seconds() - cpu_before
        count, duration, p99, failures = map(float, output.splitlines()[-1].split())
        if failures:
            raise RuntimeError(f"{failures:.0f} requests to {requests[0].path} failed")
        return Rate(count / duration, p99, 1e6 * cpu / count)

    def _cpu_seconds(self) -> float:
        if self.pid is None:
            return 0.0
        server = psutil.Process(self.pid)
        times = [process.cpu_times() for process in (server, *server.children(recursive=True))]
        return sum(each.user + each.system for each in times)
