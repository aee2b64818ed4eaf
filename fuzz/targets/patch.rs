#![cfg_attr(fuzzing, no_main)]

dryrun_fuzz::target!(patch);
