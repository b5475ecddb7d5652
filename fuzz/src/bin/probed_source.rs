#![cfg_attr(fuzzing, no_main)]

warpdiff_fuzz::target!(probed_source);
