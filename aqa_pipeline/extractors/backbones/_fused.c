// What lies between Video Swin's linear layers, in one pass each, for processors with AVX-512 BF16.
// Only fused.py calls this, and it checks the tensors whose addresses it gives.

#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <immintrin.h>
#include <stdint.h>
#include <string.h>

#define KERNEL static __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512bf16")))
#define UNROLLED _Pragma("GCC unroll 16") for

typedef uint16_t bf16;
typedef uint32_t __attribute__((may_alias)) bf16_pair;
typedef Py_ssize_t count;

enum {
    LANES = 16,
    HEAD_WIDTH = 32,
    MOST_KEYS = 416,  // a window's 392, rounded up to two vectors
    QUERIES = 8,      // at a time: their 16 sums hide the latency of a dot product
};

KERNEL __m512i widened(const bf16 *from) { return _mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from)); }

KERNEL __m512 as_floats(__m512i halves) { return (__m512)_mm512_slli_epi32(halves, 16); }

KERNEL void store_bf16(bf16 *to, __m512 first, __m512 second) {
    _mm512_storeu_si512(to, (__m512i)_mm512_cvtne2ps_pbh(second, first));
}

KERNEL __m512 add_products(__m512 sums, __m512i pairs, bf16_pair factor) {
    return _mm512_dpbf16_ps(sums, (__m512bh)pairs, (__m512bh)_mm512_set1_epi32(factor));
}

// To within 1e-4, which is a fortieth of bf16's rounding. The floor keeps results from being subnormal, which is slow.
KERNEL __m512 power_of_two(__m512 exponent) {
    exponent = _mm512_max_ps(_mm512_set1_ps(-100), exponent);
    __m512 fraction = _mm512_reduce_ps(exponent, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    return _mm512_scalef_ps(((0.0780245f * fraction + 0.2260672f) * fraction + 0.6958335f) * fraction + 0.9999252f,
                            exponent);
}

KERNEL void add_row(float *row, const bf16 *update, count width) {
    for (count at = 0; at < width; at += LANES)
        _mm512_storeu_ps(row + at, _mm512_loadu_ps(row + at) + as_floats(widened(update + at)));
}

KERNEL void normalise_row(const float *row, bf16 *out, count width) {
    __m512 sums[2] = {0}, squares[2] = {0};
    for (count at = 0; at < width; at += 2 * LANES)
        UNROLLED(int half = 0; half < 2; half++) sums[half] += _mm512_loadu_ps(row + at + half * LANES);
    float mean = _mm512_reduce_add_ps(sums[0] + sums[1]) / width;
    for (count at = 0; at < width; at += 2 * LANES)
        UNROLLED(int half = 0; half < 2; half++) {
            __m512 centred = _mm512_loadu_ps(row + at + half * LANES) - mean;
            squares[half] += centred * centred;
        }
    float variance = _mm512_reduce_add_ps(squares[0] + squares[1]) / width;
    float scale = 1 / _mm_cvtss_f32(_mm_sqrt_ss(_mm_set_ss(variance + 1e-5f)));
    for (count at = 0; at < width; at += 2 * LANES)
        store_bf16(out + at, (_mm512_loadu_ps(row + at) - mean) * scale,
                   (_mm512_loadu_ps(row + at + LANES) - mean) * scale);
}

typedef struct {
    count moments, places;                    // a box's tokens are its places at each moment
    count channels;                           // of the queries, of the keys and of the values
    count head_step, moment_step, place_step;  // of the bias
} Layout;

// One head's keys and values in the order of the bias, their moments from last to first, paired for dot products.
typedef struct {
    union {
        __m512i vector;
        bf16_pair lanes[LANES];
    } keys[MOST_KEYS / LANES][HEAD_WIDTH / 2];
    __m512i values[MOST_KEYS / 2][2];
} Packed;

KERNEL void pack(Packed *packed, const bf16 *qkv, Layout layout) {
    count index = 0;
    for (count moment = layout.moments - 1; moment >= 0; moment--)
        for (count place = 0; place < layout.places; place++, index++) {
            const bf16 *key = qkv + ((moment * layout.places + place) * 3 + 1) * layout.channels;
            UNROLLED(int pair = 0; pair < HEAD_WIDTH / 2; pair++)
                packed->keys[index / LANES][pair].lanes[index % LANES] = ((const bf16_pair *)key)[pair];
            UNROLLED(int half = 0; half < 2; half++) {
                __m512i value = widened(key + layout.channels + half * LANES), *slot = &packed->values[index / 2][half];
                *slot = index % 2 ? _mm512_or_si512(*slot, _mm512_slli_epi32(value, 16)) : value;
            }
        }
}

// Past the last key, the logits are minus infinity.
KERNEL void find_logits(float logits[][MOST_KEYS], const Packed *packed, const bf16_pair queries[][HEAD_WIDTH / 2],
                        const bf16 *const biases[], count tokens) {
    for (count first = 0; first < tokens; first += 2 * LANES) {
        uint32_t present = tokens - first >= 2 * LANES ? ~0u : (1u << (tokens - first)) - 1;
        __m512 sums[QUERIES][2];
        UNROLLED(int query = 0; query < QUERIES; query++) UNROLLED(int half = 0; half < 2; half++)
            sums[query][half] = as_floats(_mm512_cvtepu16_epi32(_mm256_mask_loadu_epi16(
                _mm256_set1_epi16((short)0xFF80), present >> half * LANES, biases[query] + first + half * LANES)));
        _Pragma("GCC unroll 1") for (int pair = 0; pair < HEAD_WIDTH / 2; pair++)
            UNROLLED(int query = 0; query < QUERIES; query++) UNROLLED(int half = 0; half < 2; half++)
                sums[query][half] = add_products(sums[query][half], packed->keys[first / LANES + half][pair].vector,
                                                 queries[query][pair]);
        UNROLLED(int query = 0; query < QUERIES; query++) UNROLLED(int half = 0; half < 2; half++)
            _mm512_storeu_ps(logits[query] + first + half * LANES, sums[query][half]);
    }
}

// A softmax without its division, whose divisor is returned.
KERNEL float find_weights(bf16 *weights, const float *logits, count tokens) {
    const float log2_e = 1.44269504f;
    __m512 most = _mm512_loadu_ps(logits), sums = {0};
    for (count at = 0; at < tokens; at += 2 * LANES)
        most = _mm512_max_ps(most, _mm512_max_ps(_mm512_loadu_ps(logits + at), _mm512_loadu_ps(logits + at + LANES)));
    float offset = _mm512_reduce_max_ps(most) * log2_e;
    for (count at = 0; at < tokens; at += 2 * LANES) {
        __m512 first = power_of_two(_mm512_loadu_ps(logits + at) * log2_e - offset);
        __m512 second = power_of_two(_mm512_loadu_ps(logits + at + LANES) * log2_e - offset);
        sums += first + second;
        store_bf16(weights + at, first, second);
    }
    return _mm512_reduce_add_ps(sums);
}

KERNEL void attend_queries(bf16 *out, const Packed *packed, const bf16 *qkv, const bf16 *bias, count first,
                           Layout layout) {
    count tokens = layout.moments * layout.places, rows[QUERIES];
    _Alignas(64) bf16_pair queries[QUERIES][HEAD_WIDTH / 2], weights[QUERIES][MOST_KEYS / 2];
    _Alignas(64) float logits[QUERIES][MOST_KEYS], scales[QUERIES];
    const bf16 *biases[QUERIES];
    for (int query = 0; query < QUERIES; query++) {
        count row = rows[query] = Py_MIN(first + query, tokens - 1);  // the last one fills up an incomplete group
        memcpy(queries[query], qkv + row * 3 * layout.channels, sizeof queries[query]);
        biases[query] = bias + row / layout.places * layout.moment_step + row % layout.places * layout.place_step;
    }
    find_logits(logits, packed, queries, biases, tokens);
    for (int query = 0; query < QUERIES; query++)
        scales[query] = 1 / find_weights((bf16 *)weights[query], logits[query], tokens);
    __m512 sums[QUERIES][2] = {0};
    for (count pair = 0; 2 * pair < tokens; pair++)
        UNROLLED(int query = 0; query < QUERIES; query++) UNROLLED(int half = 0; half < 2; half++)
            sums[query][half] = add_products(sums[query][half], packed->values[pair][half], weights[query][pair]);
    UNROLLED(int query = 0; query < QUERIES; query++)
        store_bf16(out + rows[query] * layout.channels, sums[query][0] * scales[query], sums[query][1] * scales[query]);
}

KERNEL void attend_boxes(bf16 *out, const bf16 *qkv, const bf16 *bias, count boxes, Layout layout) {
    count tokens = layout.moments * layout.places;
    Packed packed = {0};
    for (count head = 0; head < layout.channels / HEAD_WIDTH; head++)
        for (count box = 0; box < boxes; box++) {
            const bf16 *own = qkv + box * tokens * 3 * layout.channels + head * HEAD_WIDTH;
            pack(&packed, own, layout);
            for (count first = 0; first < tokens; first += QUERIES)
                attend_queries(out + box * tokens * layout.channels + head * HEAD_WIDTH, &packed, own,
                               bias + head * layout.head_step, first, layout);
        }
}

static PyObject *attend(PyObject *module, PyObject *arguments) {
    count out, qkv, bias, boxes;
    Layout layout;
    if (!PyArg_ParseTuple(arguments, "nnnnnnnnnn", &out, &qkv, &bias, &boxes, &layout.moments, &layout.places,
                          &layout.channels, &layout.head_step, &layout.moment_step, &layout.place_step))
        return NULL;
    if (layout.moments * layout.places > MOST_KEYS)
        return PyErr_Format(PyExc_ValueError, "A box has more than %d tokens.", MOST_KEYS);
    Py_BEGIN_ALLOW_THREADS
    attend_boxes((bf16 *)out, (const bf16 *)qkv, (const bf16 *)bias, boxes, layout);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

// An address of 0 for `updates` or for `out` leaves out that step.
static PyObject *add_and_normalise(PyObject *module, PyObject *arguments) {
    count out, tokens, rows, updates, row_count, width;
    if (!PyArg_ParseTuple(arguments, "nnnnnn", &out, &tokens, &rows, &updates, &row_count, &width)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    for (count index = 0; index < row_count; index++) {
        float *row = (float *)tokens + ((const int64_t *)rows)[index] * width;
        if (updates) add_row(row, (const bf16 *)updates + index * width, width);
        if (out) normalise_row(row, (bf16 *)out + index * width, width);
    }
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"attend", attend, METH_VARARGS},
    {"add_and_normalise", add_and_normalise, METH_VARARGS},
    {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_fused", .m_methods = functions};

PyMODINIT_FUNC PyInit__fused(void) { return PyModuleDef_Init(&definition); }
