/* IP addresses as numbers, each with the length of its network's prefix. */
#pragma once

#include <sys/socket.h>

#include "base/buf.h"
#include "base/reader.h"

struct address {
    uint8_t size; /* bytes in the address: 4 or 16, or 0 for no address */
    uint8_t prefix;
    uint8_t bytes[16];
};

struct addresses {
    struct address *v;
    size_t count;
};

extern const struct address address_loopback;

struct address_text {
    char text[52];
};

/* "10.0.0.1" or "10.0.0.0/8", and likewise for IPv6. */
bool address_parse(struct span text, struct address *out);
struct address_text address_format(const struct address *a);
struct address_text address_format_network(const struct address *a);

bool address_equal(const struct address *a, const struct address *b); /* ignores the prefixes */
bool address_within(const struct address *a, const struct address *network);
bool address_is_loopback(const struct address *a);

/* Converts a socket address; an IPv4-mapped IPv6 address becomes IPv4. OUT and PORT are always set:
 * to zeros, with a result of false, if SOCKET is NULL or is not an IP address. */
bool address_from_socket(const struct sockaddr *socket, struct address *out, uint16_t *port);
socklen_t address_to_socket(const struct address *a, uint16_t port, struct sockaddr_storage *out);

void address_encode(const struct address *a, struct buf *out);
struct address address_decode(struct reader *r);

void addresses_fini(struct addresses *list);
void addresses_add(struct addresses *list, const struct address *a);
bool addresses_contain(const struct addresses *list, const struct address *a);
bool addresses_cover(const struct addresses *networks, const struct address *a);
void addresses_encode(const struct addresses *list, struct buf *out);
void addresses_decode(struct addresses *list, struct reader *r);
