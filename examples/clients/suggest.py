"""The smallest plugin: it uploads a folder's Python files, and streams a suggestion for the end of one.

docs/plugins.md says how to generate the modules that it imports.

    python suggest.py 127.0.0.1:50051 examples/inventory restock.py
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import grpc
from completer.v1 import completer_pb2_grpc, completion_pb2, session_pb2

SESSION = "python-example"


def uploads(folder: Path) -> Iterator[session_pb2.UploadFilesRequest]:
    for file in sorted(folder.rglob("*.py")):
        change = session_pb2.FileChange(path=file.relative_to(folder).as_posix(), content=file.read_bytes())
        yield session_pb2.UploadFilesRequest(session=SESSION, changes=[change])


def main(server: str, folder: str, path: str) -> None:
    headers = [("x-completer-session", SESSION)]
    prefix = Path(folder, path).read_text(encoding="utf-8").rstrip("\n")
    with grpc.insecure_channel(server) as channel:
        service = completer_pb2_grpc.CompleterServiceStub(channel)
        service.UploadFiles(uploads(Path(folder)), metadata=headers)
        request = completion_pb2.CompleteRequest(session=SESSION, path=path, prefix=prefix)
        for event in service.StreamComplete(request, metadata=headers, timeout=60):
            print(event.text, end="", flush=True)
    print()


if __name__ == "__main__":
    main(*sys.argv[1:])
