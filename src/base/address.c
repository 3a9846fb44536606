#include "base/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

const struct address address_loopback = {4, 32, {127, 0, 0, 1}};

bool address_parse(struct span text, struct address *out)
{
    bool has_prefix = span_has(text, '/');
    char *number = span_dup(span_cut(&text, '/'));
    struct address a = {.size = strchr(number, ':') ? 16 : 4};
    uint32_t prefix = a.size * 8U;
    bool valid = inet_pton(a.size == 4 ? AF_INET : AF_INET6, number, a.bytes) == 1 &&
                 (!has_prefix || span_u32(text, prefix, &prefix));

    free(number);
    a.prefix = (uint8_t)prefix;
    *out = a;
    return valid;
}

struct address_text address_format(const struct address *a)
{
    struct address_text out = {""};

    if (a->size)
        inet_ntop(a->size == 4 ? AF_INET : AF_INET6, a->bytes, out.text, sizeof out.text);
    return out;
}

static struct address address_network(const struct address *a)
{
    struct address network = *a;

    for (unsigned bit = a->prefix; bit < a->size * 8U; bit++)
        network.bytes[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
    return network;
}

struct address_text address_format_network(const struct address *a)
{
    struct address network = address_network(a);
    struct address_text out = address_format(&network);
    size_t length = strlen(out.text);

    snprintf(out.text + length, sizeof out.text - length, "/%u", a->prefix);
    return out;
}

bool address_equal(const struct address *a, const struct address *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

bool address_within(const struct address *a, const struct address *network)
{
    struct address inner = *a, outer = address_network(network);

    inner.prefix = network->prefix;
    inner = address_network(&inner);
    return address_equal(&inner, &outer);
}

bool address_is_loopback(const struct address *a)
{
    return a->size == 4 ? a->bytes[0] == 127 : memcmp(a->bytes, &in6addr_loopback, 16) == 0;
}

bool address_from_socket(const struct sockaddr *socket, struct address *out, uint16_t *port)
{
    const struct sockaddr_in *v4 = (const void *)socket;
    const struct sockaddr_in6 *v6 = (const void *)socket;

    *out = (struct address){0};
    *port = 0;
    if (socket && socket->sa_family == AF_INET) {
        out->size = 4;
        memcpy(out->bytes, &v4->sin_addr, 4);
        *port = ntohs(v4->sin_port);
    } else if (socket && socket->sa_family == AF_INET6) {
        out->size = IN6_IS_ADDR_V4MAPPED(&v6->sin6_addr) ? 4 : 16;
        memcpy(out->bytes, v6->sin6_addr.s6_addr + 16 - out->size, out->size);
        *port = ntohs(v6->sin6_port);
    }
    out->prefix = (uint8_t)(out->size * 8);
    return out->size;
}

socklen_t address_to_socket(const struct address *a, uint16_t port, struct sockaddr_storage *out)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};

    if (a->size == 4) {
        memcpy(&v4.sin_addr, a->bytes, 4);
        memcpy(out, &v4, sizeof v4);
        return sizeof v4;
    }
    memcpy(&v6.sin6_addr, a->bytes, 16);
    memcpy(out, &v6, sizeof v6);
    return sizeof v6;
}

void address_encode(const struct address *a, struct buf *out)
{
    buf_u8(out, a->size);
    buf_u8(out, a->prefix);
    buf_add(out, (struct span){(const char *)a->bytes, a->size});
}

struct address address_decode(struct reader *r)
{
    struct address a = {0};

    a.size = reader_u8(r);
    a.prefix = reader_u8(r);
    reader_require(r, (a.size == 0 || a.size == 4 || a.size == 16) && a.prefix <= a.size * 8);
    if (r->failed)
        return (struct address){0};
    reader_copy(r, a.bytes, a.size);
    return a;
}

void addresses_fini(struct addresses *list)
{
    free(list->v);
    *list = (struct addresses){0};
}

void addresses_add(struct addresses *list, const struct address *a)
{
    *PUSH(list->v, list->count) = *a;
}

bool addresses_contain(const struct addresses *list, const struct address *a)
{
    for (size_t i = 0; i < list->count; i++)
        if (address_equal(&list->v[i], a))
            return true;
    return false;
}

bool addresses_cover(const struct addresses *networks, const struct address *a)
{
    for (size_t i = 0; i < networks->count; i++)
        if (address_within(a, &networks->v[i]))
            return true;
    return false;
}

void addresses_encode(const struct addresses *list, struct buf *out)
{
    buf_u32(out, (uint32_t)list->count);
    for (size_t i = 0; i < list->count; i++)
        address_encode(&list->v[i], out);
}

void addresses_decode(struct addresses *list, struct reader *r)
{
    for (uint32_t left = reader_count(r, 2); left; left--)
        *PUSH(list->v, list->count) = address_decode(r);
}
