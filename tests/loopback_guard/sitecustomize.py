"""On PYTHONPATH, stops every Python process from reaching past loopback, and records each try."""

import ipaddress
import os
import socket
import sys


def _is_local(host):
    host = host.decode() if isinstance(host, bytes) else host
    if host in (None, "", "localhost", socket.gethostname()):
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return address.is_loopback or address.is_unspecified


def _guard(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if not _is_local(host):
        with open(os.environ["LOOPBACK_GUARD_LOG"], "a") as log:  # noqa: PTH123
            log.write(f"{sys.argv[0]}: {event} {host}\n")
        raise OSError(f"{host} is beyond loopback")


sys.addaudithook(_guard)
