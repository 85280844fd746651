rdmacaps-doctor(1)

# NAME

rdmacaps-doctor - find what keeps RDMA from working

# SYNOPSIS

*rdmacaps doctor* [*--format* text|json]

# DESCRIPTION

Examines the PCI bus, kernel modules, device nodes, libibverbs and its
providers, the network namespace, the memlock limit, the ports and their GIDs.
Each problem comes with its layer and a remedy. It names the GID index to use
for RoCE v2.

Run it as the job runs: in its container, and under its launcher.

# EXIT STATUS

0 if nothing is wrong, and otherwise 1.

# EXAMPLES

```
rdmacaps doctor
srun rdmacaps doctor --format json
```

# SEE ALSO

*rdmacaps*(1)
