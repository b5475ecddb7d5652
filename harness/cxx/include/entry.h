// What the entries of a spec's [[call]] tables are made of. It follows the user's source, so each
// name has a prefix that no macro there is likely to have. It must compile as C++11.
//
// An argument converts to whatever type its parameter has, and leaves that type in the name of an
// empty function. The worker reads those names, and runs nothing unless every type fits.
#include <exception>
#include <type_traits>

namespace warpdiff_entry {

// `Frame` in the worker has the same layout.
struct wd_frame {
    void* const* wd_args;
    void* wd_library;
    long long wd_result;
    char wd_thrown[512];
};

// Position 0 is the return value. The facts are about the type, less any pointers.
template <int wd_call, int wd_at, bool wd_is_enum, bool wd_fits, int wd_bytes, class wd_T>
void wd_type() {}

template <class wd_T, class = void>
struct wd_size : std::integral_constant<int, 0> {};
template <class wd_T>
struct wd_size<wd_T, decltype(void(sizeof(wd_T(*)[1]) + sizeof(wd_T)))>
    : std::integral_constant<int, sizeof(wd_T)> {};

template <class wd_T>
struct wd_base {
    typedef wd_T wd_is;
};
template <class wd_T>
struct wd_base<wd_T*> : wd_base<typename std::remove_cv<wd_T>::type> {};

// A type's shape is the sum of its size, its kind, and `wd_pointer` for each level of pointer.
enum {
    wd_signed = 1 << 20,
    wd_unsigned = 2 << 20,
    wd_float = 3 << 20,
    wd_bool = 4 << 20,
    wd_class = 5 << 20,
    wd_pointer = 1 << 24,
};

template <class wd_T>
struct wd_shape
    : std::integral_constant<
          int, wd_size<wd_T>::value + (std::is_void<wd_T>::value             ? 0
                                       : std::is_same<wd_T, bool>::value     ? int(wd_bool)
                                       : std::is_unsigned<wd_T>::value       ? int(wd_unsigned)
                                       : std::is_integral<wd_T>::value       ? int(wd_signed)
                                       : std::is_enum<wd_T>::value           ? int(wd_signed)
                                       : std::is_floating_point<wd_T>::value && wd_size<wd_T>::value > 2
                                           ? int(wd_float)
                                           : int(wd_class))> {};
template <class wd_T>
struct wd_shape<wd_T*>
    : std::integral_constant<int,
                             wd_pointer + wd_shape<typename std::remove_cv<wd_T>::type>::value> {};

// Whether a type will do. A wanted shape of `wd_pointer` alone stands for any pointer. At
// strictness 1 only pointers must match, and at 0 nothing.
template <int wd_wanted, int wd_strictness, class wd_T,
          int wd_found = wd_shape<typename std::remove_cv<wd_T>::type>::value>
struct wd_matches
    : std::integral_constant<bool, wd_strictness == 0 || wd_found == wd_wanted ||
                                       (wd_wanted == wd_pointer && wd_found >= wd_pointer) ||
                                       (wd_strictness == 1 && wd_wanted < wd_pointer &&
                                        wd_found < wd_pointer)> {};

// A struct's member. Any pointer will do for a `void*`.
template <int wd_wanted, int wd_strictness = 2>
struct wd_member {
    template <class wd_T, class = typename std::enable_if<
                              wd_matches<wd_wanted, wd_strictness, wd_T>::value ||
                              (wd_wanted >= wd_pointer && wd_shape<wd_T>::value == wd_pointer)>::type>
    operator wd_T() const;
};

// Whether these members, and no more, make up an aggregate.
template <int... wd_shapes>
struct wd_members {
    template <class wd_T, class... wd_More>
    static decltype(void(wd_T{wd_member<wd_shapes>()..., wd_More()...}), char()) wd_take(int);
    template <class...>
    static long wd_take(long);

    template <class wd_T>
    struct wd_fill : std::integral_constant<bool, sizeof(wd_take<wd_T>(0)) == 1 &&
                                                      sizeof(wd_take<wd_T, wd_member<0, 0> >(0)) != 1> {
    };
};

// A struct may list its members as they nest, or flat, as an array among them needs. A class with
// constructors does not show its members, so only its size is checked.
template <class wd_Nested, class wd_Flat>
struct wd_struct {
    template <class wd_T>
    struct wd_fits
        : std::integral_constant<bool, std::is_trivially_destructible<wd_T>::value &&
                                           !std::is_polymorphic<wd_T>::value &&
                                           (!__is_aggregate(wd_T) ||
                                            wd_Nested::template wd_fill<wd_T>::value ||
                                            wd_Flat::template wd_fill<wd_T>::value)> {};
};

struct wd_plain {
    template <class>
    struct wd_fits : std::false_type {};
};

template <int wd_call, int wd_at, bool wd_fits, class wd_T>
void wd_tell_of_type() {
    typedef typename wd_base<wd_T>::wd_is wd_B;
    // Neither the optimiser nor the linker can drop a function whose address is stored.
    void (*volatile wd_kept)() =
        wd_type<wd_call, wd_at, std::is_enum<wd_B>::value, wd_fits, wd_size<wd_B>::value, wd_T>;
    (void)wd_kept;
}

template <int wd_call, int wd_at, int wd_wanted, int wd_strictness, class wd_Layout = wd_plain>
struct wd_argument {
    wd_frame* wd_from;

    template <class wd_T, class = typename std::enable_if<
                              wd_matches<wd_wanted, wd_strictness, wd_T>::value>::type>
    operator wd_T() const {
        typedef typename std::remove_cv<wd_T>::type wd_U;
        wd_tell_of_type<wd_call, wd_at, wd_Layout::template wd_fits<wd_U>::value, wd_U>();
        return *static_cast<wd_U*>(wd_from->wd_args[wd_at - 1]);
    }
};

// Follows the call and a comma, which is the built-in one unless a whole number is returned.
template <int wd_call>
struct wd_keeper {
    wd_frame* wd_to;
};
template <class wd_T, int wd_call>
typename std::enable_if<std::is_integral<wd_T>::value || std::is_enum<wd_T>::value>::type operator,(
    const wd_T& wd_value, wd_keeper<wd_call> wd_place) {
    wd_tell_of_type<wd_call, 0, false, wd_T>();
    wd_place.wd_to->wd_result = static_cast<long long>(wd_value);
}

inline void wd_keep_thrown(wd_frame* wd_to, const char* wd_text) {
    __builtin_strncpy(wd_to->wd_thrown, *wd_text ? wd_text : "no message", sizeof wd_to->wd_thrown - 1);
}

template <class wd_Body>
void wd_guard(wd_frame* wd_to, wd_Body wd_body) {
#ifdef __cpp_exceptions
    try {
        wd_body();
    } catch (const std::exception& wd_error) {
        wd_keep_thrown(wd_to, wd_error.what());
    } catch (...) {
        wd_keep_thrown(wd_to, "it is no std::exception");
    }
#else
    (void)wd_to;
    wd_body();
#endif
}

}  // namespace warpdiff_entry
