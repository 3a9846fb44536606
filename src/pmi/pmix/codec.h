/* OpenPMIx's "v21" encoding, the one that every client from libpmix 2.1 on can be made to use.
 *
 * Integers are big-endian. A message is a run of items; an item is a u32 count and that many bare
 * elements, with no type tag. A list is an item that holds its length and, unless that is 0, an
 * item of its elements. Fields inside an element have no count. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

enum v21_type {
    V21_BOOL = 1,
    V21_STRING = 3,
    V21_SIZE = 4,
    V21_PID = 5,
    V21_INT = 6,
    V21_INT32 = 9,
    V21_UINT = 11,
    V21_UINT16 = 13,
    V21_UINT32 = 14,
    V21_UINT64 = 15,
    V21_FLOAT = 16,
    V21_DOUBLE = 17,
    V21_VALUE = 21,
    V21_PROC = 22,
    V21_INFO = 24,
    V21_PDATA = 25,
    V21_BUFFER = 26,
    V21_BYTES = 27,
    V21_KVAL = 28,
    V21_ARRAY = 39,
    V21_RANK = 40,
    V21_COMPRESSED = 42,
};

enum { V21_DEPTH_MAX = 16 }; /* arrays within arrays; real libraries nest two deep */

#define V21_WHOLE_JOB 0xfffffffeU

struct v21_info {
    struct span key;
    struct span value; /* the value's type and element, still encoded */
};

/* Reading. v21_item steps over the count of an item that must hold one element. */
struct reader *v21_item(struct reader *r);
uint32_t v21_list(struct reader *r);   /* returns the number of elements */
uint64_t v21_number(struct reader *r); /* a size, int, uint or pid */
struct span v21_string(struct reader *r);
struct span v21_bytes(struct reader *r);
struct v21_info v21_info(struct reader *r);
/* Steps over a list of infos, and returns the bytes of its elements, for v21_find. */
struct span v21_infos(struct reader *r);
bool v21_find(struct span infos, const char *key, struct span *value);
bool v21_flag(struct span infos, const char *key);
uint64_t v21_value_number(struct span value);
struct span v21_value_string(struct span value);

/* Writing. v21_add_item starts an item of one element. */
struct buf *v21_add_item(struct buf *out);
void v21_add_list(struct buf *out, uint32_t count);
void v21_add_size(struct buf *out, uint64_t size);
void v21_add_string(struct buf *out, struct span text);
void v21_add_bytes(struct buf *out, struct span bytes);
void v21_add_proc(struct buf *out, const char *world, uint32_t rank);
/* These start a kval item and a bare info. The caller then appends an element of TYPE. */
struct buf *v21_add_kval(struct buf *out, const char *key, enum v21_type type);
struct buf *v21_add_info(struct buf *out, const char *key, enum v21_type type);
