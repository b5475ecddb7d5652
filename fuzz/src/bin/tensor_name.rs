#![cfg_attr(fuzzing, no_main)]

warpdiff_fuzz::target!(tensor_name);
