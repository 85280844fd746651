# What the built-in InfiniBand profiles share.
base = _mlx5

# Seen in the ibv_devinfo -v output of all three InfiniBand cards
general.ipoib_enhanced_offloads = 1
general.cq_moderation = 1
general.device_memory = 1
device_memory.memic = 1
device_memory.max_memic_size = 262144
odp.xrc_odp_caps.send = 1
odp.xrc_odp_caps.write = 1
odp.xrc_odp_caps.read = 1
odp.xrc_odp_caps.srq_receive = 1
port.max_vl_num = 3
port.subnet_timeout = 18

# Assumed from an unnamed InfiniBand card, in rdma-core's pyverbs documentation
general.qp_packet_based = 1

# Assumed: the cards show UD_IP_CSUM, which either of these gives
general.ipoib_basic_offloads = 1
ipoib.csum_cap = 1
