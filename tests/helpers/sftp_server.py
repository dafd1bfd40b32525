"""A minimal SFTP server on loopback, which serves one directory as its root."""

import os
import socket
import socketserver
import threading
from contextlib import contextmanager
from functools import wraps

import paramiko
from paramiko import SFTPAttributes, SFTPServer

USER = "test-user"
PASSWORD = "test-password"


class PasswordServer(paramiko.ServerInterface):
    def check_auth_password(self, username, password):
        is_valid = (username, password) == (USER, PASSWORD)
        return paramiko.AUTH_SUCCESSFUL if is_valid else paramiko.AUTH_FAILED

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED


def convert_errors(method):
    """Return SFTP status codes in place of None and OSError."""

    @wraps(method)
    def call_method(*args):
        try:
            result = method(*args)
        except OSError as error:
            return SFTPServer.convert_errno(error.errno)
        return paramiko.SFTP_OK if result is None else result

    return call_method


class FileHandle(paramiko.SFTPHandle):
    def stat(self):
        return SFTPAttributes.from_stat(os.fstat(self.readfile.fileno()))


class DirectoryInterface(paramiko.SFTPServerInterface):
    def __init__(self, server, root):
        super().__init__(server)
        self.root = root

    def resolve_path(self, path):
        return self.root / self.canonicalize(path).lstrip("/")

    @convert_errors
    def open(self, path, flags, attributes):
        handle = FileHandle(flags)
        descriptor = os.open(self.resolve_path(path), flags, 0o644)
        handle.readfile = os.fdopen(descriptor, "wb" if flags & os.O_WRONLY else "rb")
        handle.writefile = handle.readfile
        return handle

    @convert_errors
    def list_folder(self, path):  # Paramiko defines this name.
        entries = self.resolve_path(path).iterdir()
        return [SFTPAttributes.from_stat(entry.stat(), entry.name) for entry in entries]

    @convert_errors
    def stat(self, path):
        return SFTPAttributes.from_stat(self.resolve_path(path).stat())

    @convert_errors
    def remove(self, path):
        self.resolve_path(path).unlink()

    @convert_errors
    def posix_rename(self, source, target):
        os.replace(self.resolve_path(source), self.resolve_path(target))

    @convert_errors
    def mkdir(self, path, attributes):
        self.resolve_path(path).mkdir()

    @convert_errors
    def rmdir(self, path):
        self.resolve_path(path).rmdir()

    @convert_errors
    def chattr(self, path, attributes):
        SFTPServer.set_file_attr(self.resolve_path(path), attributes)


@contextmanager
def serve_sftp(root):
    """Serve the directory `root`, and yield its URL."""
    host_key = paramiko.ECDSAKey.generate()
    transports = []

    class ConnectionHandler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            transport = paramiko.Transport(self.request)
            transports.append(transport)
            transport.add_server_key(host_key)
            transport.set_subsystem_handler("sftp", SFTPServer, DirectoryInterface, root)
            transport.start_server(server=PasswordServer())
            transport.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), ConnectionHandler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}).start()
        host, port = server.server_address
        try:
            yield f"sftp://{USER}:{PASSWORD}@{host}:{port}"
        finally:
            server.shutdown()
            for transport in transports:
                transport.close()
