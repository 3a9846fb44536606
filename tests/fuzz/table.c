#include "fuzz/targets.h"

const struct target targets[] = {
    {"pmi1", run_pmi1, seed_pmi1},
    {"pmi2", run_pmi2, seed_pmi2},
    {"pmix", run_pmix, seed_pmix},
    {"noise", run_noise, seed_noise},
    {"tls", run_tls, seed_tls},
    {"frames", run_frames, seed_frames},
    {"text", run_text, seed_text},
    {"tasks", run_tasks, seed_tasks},
    {"demand", run_demand, seed_demand},
    {"slurm", run_slurm, seed_slurm},
    {"site_files", run_site_files, seed_site_files},
    {"stack", run_stack, seed_stack},
    {"image", run_image, seed_image},
    {"python", run_python, seed_python},
    {"demangle", run_demangle, seed_demangle},
    {"last_words", run_last_words, seed_last_words},
    {"defaults", run_defaults, seed_defaults},
    {"rankfile", run_rankfile, seed_rankfile},
    {"elf", run_elf, seed_elf},
    {"death", run_death, seed_death},
    {"attach", run_attach, seed_attach},
    {"spawn", run_spawn, seed_spawn},
    {"torchrun", run_torchrun, seed_torchrun},
    {"torch_store", run_torch_store, seed_torch_store},
};
const size_t ntargets = LENGTH(targets);
