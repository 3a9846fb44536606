"""dns.py NAME ADDRESS: a name server on loopback that knows one name. It says `ready` once it listens."""

import socket
import struct
import sys

NAME = b"".join(bytes([len(label)]) + label for label in sys.argv[1].encode().split(b".")) + b"\0"
TYPE_A, NO_SUCH_NAME = b"\0\1", 3

server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
server.bind(("127.0.0.1", 53))
print("ready", flush=True)
while True:
    query, client = server.recvfrom(512)
    question = query[12:query.index(b"\0", 12) + 5]
    known = question.startswith(NAME)
    answers = [b"\xc0\x0c" + struct.pack(">HHIH", 1, 1, 0, 4) + socket.inet_aton(sys.argv[2])] * (known and question[-4:-2] == TYPE_A)
    header = query[:2] + struct.pack(">5H", 0x8180 | (0 if known else NO_SUCH_NAME), 1, len(answers), 0, 0)
    server.sendto(header + question + b"".join(answers), client)
