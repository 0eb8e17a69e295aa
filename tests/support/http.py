"""A loopback HTTP server that runs in a thread for as long as a `with` block."""

import selectors
import socket
import threading


class Served:
    def __init__(self, http):
        self._http = http
        http.timeout = 0  # `handle_request` is called only once a client is there
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._bell, self._ear = socket.socketpair()
        self.url = f"http://127.0.0.1:{http.server_port}"

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """From now on, connections are refused."""
        if not self._closing.is_set():
            self._closing.set()
            self._bell.close()
            self._thread.join()
            self._http.server_close()

    def _serve(self):
        """Unlike `serve_forever`, it ends at once without polling."""
        with self._ear, selectors.DefaultSelector() as selector:
            for source in (self._http, self._ear):
                selector.register(source, selectors.EVENT_READ)
            while selector.select() and not self._closing.is_set():
                self._http.handle_request()
