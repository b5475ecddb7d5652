#include <warpdiff/groups.h>
