"""An index on a web server: conditional requests, time-outs and a few retries."""

import re
import time
from collections.abc import Callable
from http import HTTPStatus

import httpx

from kernelindex import __version__
from kernelindex.client.cache import Cache, Reply
from kernelindex.client.origins import ENTRY_FILES, MAX_FILE_BYTES, T, missing, too_large
from kernelindex.manifest.digests import digest_of_bytes
from kernelindex.model.findings import Place, SetupError

_FIRST_PAUSE_SECONDS = 0.25
_MAX_PAUSE_SECONDS = 5
# A time-out alone would let a server hold on for ever, a byte at a time.
_MIN_BYTES_PER_SECOND = 10_000
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class _PassingError(Exception):
    def __init__(self, message: str, pause: float = 0) -> None:
        self.message, self.pause = message, pause


class HttpOrigin:
    readers = 8

    def __init__(self, location: str, cache: Cache | None, timeout: float, retries: int) -> None:
        self._cache, self._timeout, self._retries = cache, timeout, retries
        try:
            url = httpx.URL(location)
            folder, _, last = url.raw_path.partition(b"?")[0].rstrip(b"/").rpartition(b"/")
            path = (folder if last.decode() in ENTRY_FILES else b"/".join((folder, last)).rstrip(b"/")) + b"/"
            # A password in the address is sent, but never shown or stored.
            self._base = str(url.copy_with(userinfo=b"", raw_path=path, fragment=None))
            self._client = httpx.Client(
                auth=(url.username, url.password) if url.userinfo else None,
                headers={"User-Agent": f"kernelindex-registry/{__version__}"},
                timeout=timeout,
                follow_redirects=True,
                max_redirects=5,
            )
        except (httpx.InvalidURL, ValueError, ImportError) as error:
            place, hint = Place(re.sub(r"//[^/]*@", "//", location)), "Check the address, and any proxy setting."
            raise SetupError(place.error("no-index", f"This address cannot be used: {error}", hint)) from None

    def place(self, path: str) -> Place:
        return Place(self._base + path)

    def read(self, path: str, accept: Callable[[bytes], T], checksum: str | None = None, fresh: bool = False) -> T:
        url = self._base + path
        kept = self._cache.get(url) if self._cache else None
        if kept and checksum == digest_of_bytes(kept.data):
            return accept(kept.data)
        reply = self._fetch(path, None if checksum or fresh else kept, fresh)
        result = accept(reply.data)
        if self._cache and reply is not kept:
            self._cache.put(url, reply)
        return result

    def listing(self) -> None:
        return None

    def close(self) -> None:
        self._client.close()

    def _fetch(self, path: str, kept: Reply | None, fresh: bool) -> Reply:
        headers = {"If-None-Match": kept.etag} if kept and kept.etag else {"Cache-Control": "no-cache"} if fresh else {}
        tries = 0
        while True:
            try:
                return self._request(path, headers, kept)
            except _PassingError as failure:
                if tries >= self._retries:
                    raise self._unreachable(
                        path, f"{failure.message}{f' It was tried {tries + 1} times.' * bool(tries)}"
                    ) from None
                time.sleep(min(max(failure.pause, _FIRST_PAUSE_SECONDS * 2**tries), _MAX_PAUSE_SECONDS))
                tries += 1

    def _request(self, path: str, headers: dict[str, str], kept: Reply | None) -> Reply:
        try:
            with self._client.stream("GET", self._base + path, headers=headers) as response:
                if response.status_code == HTTPStatus.NOT_MODIFIED and kept:
                    return kept
                self._refuse_status(path, response)
                etag = response.headers.get("ETag", "")
                return Reply(self._body(path, response), etag if etag.isascii() and etag.isprintable() else "")
        except httpx.TimeoutException:
            raise _PassingError(f"The server gave no answer for {self._timeout:g} s.") from None
        except (httpx.RemoteProtocolError, httpx.ReadError, httpx.DecodingError) as error:
            raise _PassingError(f"The reply was cut off or damaged: {error}.") from None
        except httpx.NetworkError as error:
            raise _PassingError(f"The server cannot be reached: {error}.") from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise self._unreachable(path, f"The request failed: {error}") from None

    def _refuse_status(self, path: str, response: httpx.Response) -> None:
        message = f"The server answered {response.status_code} {response.reason_phrase[:80]}."
        if response.status_code in _PASSING_STATUSES:
            asked = response.headers.get("Retry-After", "")
            raise _PassingError(message, float(asked) if re.fullmatch("[0-9]+", asked) else 0)
        if response.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
            raise missing(self.place(path), path, message)
        if response.status_code != HTTPStatus.OK:
            raise self._unreachable(path, message)

    def _body(self, path: str, response: httpx.Response) -> bytes:
        body, start = bytearray(), time.monotonic()
        for chunk in response.iter_bytes():
            body += chunk
            if len(body) > MAX_FILE_BYTES:
                raise too_large(self.place(path))
            if time.monotonic() - start > self._timeout + len(body) / _MIN_BYTES_PER_SECOND:
                raise _PassingError("The reply is too slow.")
        return bytes(body)

    def _unreachable(self, path: str, message: str) -> SetupError:
        hint = "Check the address, your access and your connection. --timeout allows more time."
        return SetupError(self.place(path).error("unreachable", message, hint))
