rdmacaps-run(1)

# NAME

rdmacaps-run - run a program on a software ConnectX

# SYNOPSIS

*rdmacaps run* [_DEVICE_] -- _COMMAND_...

# DESCRIPTION

The command and its children see the software device in place of the machine's
RDMA devices. The default is connectx7. This works by LD_PRELOAD, so it needs no
root and does not reach static or set-user-id programs.

The device answers queries. It moves no data.

# EXIT STATUS

The command's. 2 for a bad profile or option; 125 if rdmacaps fails, 126 if the
command cannot be run, 127 if it is not found.

# EXAMPLES

```
rdmacaps run -- ibv_devinfo -v
rdmacaps run --profile connectx5 --set general.pg=0 -- ./my-tests
```

# SEE ALSO

*rdmacaps*(1), *rdmacaps-vm*(1)
