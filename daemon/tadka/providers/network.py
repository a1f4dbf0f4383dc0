"""The usual proxy and certificate variables, from the environment of whoever prompted."""

from collections.abc import Mapping
from typing import NamedTuple, Self


class Network(NamedTuple):
    http_proxy: str
    https_proxy: str
    no_proxy: str
    ca_file: str
    ca_folder: str

    @classmethod
    def of(cls, env: Mapping[str, str]) -> Self:
        def first(*names: str) -> str:
            return next(filter(None, (env.get(name, "").strip() for name in names)), "")

        return cls(
            first("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"),
            first("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"),
            first("no_proxy", "NO_PROXY"),
            first("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
            first("SSL_CERT_DIR"),
        )

    def proxy(self, secure: bool, host_and_port: str) -> str | None:
        if not (proxy := self.https_proxy if secure else self.http_proxy):
            return None
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        if proxy_bypass_environment(host_and_port, {"no": self.no_proxy}):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"
