# Every form of a line in format 1.
base = connectx7-roce
general.striding_rq = 0              # both pages
general:max.log_max_qp = 20
odp:current.rc_odp_caps.atomic = 0
atomic.fetch_add_pci_atomic = 0x3
device.node_desc = rack 7, slot 2
port.gid.3 = 192.0.2.1
driver.kernel = 6.1
