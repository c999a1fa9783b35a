"""Queries to Prometheus, or to a server with the same API, such as Thanos or Mimir."""

import math
import re
import ssl
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import orjson
import requests
import urllib3
from requests.adapters import HTTPAdapter

from policies.core.text import printable, shortened
from webhook.runtime.errors import UserError

# To connect, and then to read.
_TIMEOUT_SECONDS = (5, 60)
# As with kubectl, a forwarded port is never reached through a proxy.
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
# What HTTP allows in a header. A library's error for anything else would quote the value.
_HEADER_NAME = re.compile(r"[-\w!#$%&'*+.^`|~]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]+")
_SPECIAL_IN_A_PATTERN = re.compile(r"[\\.+*?()|\[\]{}^$]")


class PrometheusError(UserError):
    """The server cannot be used, or a query failed. The message never holds a credential."""


class Series(NamedTuple):
    labels: Mapping[str, str]
    # Unix time and value, oldest first. An instant vector has one. NaN and infinity are left out.
    points: list[tuple[float, float]]


class Prometheus:
    """A client for instant queries. Any thread may use it. Raises PrometheusError."""

    def __init__(
        self,
        url: str,
        token_file: Path | None = None,
        ca_file: Path | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        address = _parse_url(url)
        # Without any user name and password, so that it can be shown.
        self.url = address._replace(auth=None).url.rstrip("/")
        self._token_file = token_file
        login = unquote(address.auth or "").encode().decode("latin-1") or None
        self._session = _session(address, ca_file)
        self._session.headers.update(urllib3.make_headers(basic_auth=login))
        for name, value in (headers or {}).items():
            if not _HEADER_NAME.fullmatch(name) or not _HEADER_VALUE.fullmatch(value):
                raise PrometheusError("a header for Prometheus must be NAME: VALUE, in ASCII")
            self._session.headers[name] = value.strip()
        # A token file that cannot be used is reported now, and not at the first query.
        self._authorization()

    def query(self, expression: str, at: float | None = None) -> list[Series]:
        """Evaluate PromQL at a Unix time, by default now."""
        # Thanos would otherwise answer with whatever part of the data it can reach.
        form = {"query": expression, "partial_response": "false"}
        if at is not None:
            form["time"] = f"{at:.3f}"
        try:
            response = self._session.post(
                f"{self.url}/api/v1/query",
                form,
                headers=self._authorization(),
                timeout=_TIMEOUT_SECONDS,
                allow_redirects=False,
            )
        except (requests.RequestException, ValueError) as error:
            cause = _cause(error)
            raise PrometheusError(f"no answer from Prometheus at {self.url}: {cause}") from None
        try:
            answer = orjson.loads(response.content)
            if answer["status"] == "success":
                return [_series(each) for each in answer["data"]["result"] or ()]
            refusal = printable(shortened(f"{answer['errorType']}: {answer['error']}", 300))
        except (LookupError, TypeError, ValueError, AttributeError):
            refusal = f"HTTP {response.status_code}, and no result of a query"
        raise PrometheusError(f"Prometheus at {self.url} answered with {refusal}")

    def _authorization(self) -> dict[str, str]:
        """The file is read for every query, since tokens are rotated."""
        if self._token_file is None:
            return {}
        try:
            token = self._token_file.read_text("utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise PrometheusError(f"cannot read {self._token_file}: {error.strerror}") from None
        if not _HEADER_VALUE.fullmatch(token):
            raise PrometheusError(f"{self._token_file} must hold a token, on one line")
        return {"Authorization": f"Bearer {token}"}


def quote(text: str) -> str:
    """A PromQL string that stands for exactly this text."""
    return orjson.dumps(text).decode()


def escape(text: str) -> str:
    """A regular expression that matches exactly this text."""
    return _SPECIAL_IN_A_PATTERN.sub(r"\\\g<0>", text)


def one_of(names: Iterable[str]) -> str:
    """A PromQL string for `=~` that matches exactly these names."""
    return quote("|".join(map(escape, sorted(set(names)))))


def _parse_url(url: str) -> urllib3.util.Url:
    try:
        address = urllib3.util.parse_url(url.strip())
    except ValueError:
        address = urllib3.util.Url()
    if address.scheme not in ("http", "https") or not address.host:
        raise PrometheusError("the URL of Prometheus must be like http://HOST:9090 or https://HOST")
    if address.query or address.fragment:
        raise PrometheusError("the URL of Prometheus cannot have a query or a fragment")
    return address


class _TrustingAdapter(HTTPAdapter):
    """Trusts the CA file, or else the system's CAs, and not the bundle that comes with requests."""

    def __init__(self, ca_file: Path | None) -> None:
        # One more try, since the server may have closed an idle connection.
        super().__init__(max_retries=urllib3.Retry(total=1, allowed_methods=None, status=0))
        try:
            self._trust = ssl.create_default_context(cafile=ca_file)
        except ssl.SSLError:
            raise PrometheusError(f"{ca_file} holds no certificate in PEM") from None
        except OSError as error:
            raise PrometheusError(f"cannot read {ca_file}: {error.strerror}") from None

    def cert_verify(self, conn: Any, url: str, verify: object, cert: object) -> None:
        if url.startswith("https:"):
            conn.conn_kw["ssl_context"] = self._trust


def _session(address: urllib3.util.Url, ca_file: Path | None) -> requests.Session:
    session = requests.Session()
    # Otherwise a login in ~/.netrc would replace the token.
    session.trust_env = False
    session.mount(f"{address.scheme}://", _TrustingAdapter(ca_file))
    if address.host not in _LOOPBACK:
        session.proxies = requests.utils.get_environ_proxies(address.url)
        # As with kubectl, ALL_PROXY does not count.
        session.proxies.pop("all", None)
    return session


def _cause(error: Exception) -> object:
    # The message about a bad URL would quote the proxy's password.
    if isinstance(error, ValueError):
        return "the URL of a proxy or of a redirect is not valid"
    return getattr(error.__context__, "reason", error)


def _series(result: Mapping[str, Any]) -> Series:
    pairs = result["values"] if "values" in result else [result["value"]]
    points = ((float(time), float(value)) for time, value in pairs)
    return Series(dict(result["metric"]), [each for each in points if math.isfinite(each[1])])
