title: The point-voxel network against its baselines (Zhang et al. 2024, tables 1 to 4)
paper: baselines
base:
  - 3dircadb  # for the paper's network and training; the datasets below replace its data
  - data: {class_path: couinaud.data.modules.Mixed, root: data/ct, fill_vessels: true}
datasets:
  3Dircadb: {data.datasets: [class_path: couinaud.data.modules.Ircadb]}
  LiTS: {data.datasets: [class_path: couinaud.data.modules.Lits]}
  MSD8: {data.datasets: [class_path: couinaud.data.modules.Msd8]}
main: point_voxel
methods:
  point_voxel: {}
  unet: methods/unet
  unet_a: [methods/unet, methods/a]
  unet_ab: [methods/unet, methods/a, methods/b]
  uxnet: methods/uxnet
  uxnet_a: [methods/uxnet, methods/a]
  uxnet_ab: [methods/uxnet, methods/a, methods/b]
  swin_unetr: methods/swin_unetr
  swin_unetr_a: [methods/swin_unetr, methods/a]
  swin_unetr_ab: [methods/swin_unetr, methods/a, methods/b]
  dual_attention: methods/dual_attention
  dual_attention_a: [methods/dual_attention, methods/a]
  dual_attention_ab: [methods/dual_attention, methods/a, methods/b]
  pointnet2: methods/pointnet2
  pointnet2_b: [methods/pointnet2, methods/b]

# For a laptop, and for the public labels, of which few come with a scan.
reduced:
  datasets:
    3Dircadb:
      data.datasets: [class_path: couinaud.data.modules.Ircadb]
      data.splits: experiments/with_scans
    LiTS:
      data.datasets: [class_path: couinaud.data.modules.Lits]
      data.splits: experiments/with_scans
    3Dircadb+LiTS:
      data.datasets: [class_path: couinaud.data.modules.Ircadb, class_path: couinaud.data.modules.Lits]
      data.splits: experiments/with_scans
    MSD8:
      data.datasets: [class_path: couinaud.data.modules.Msd8]
      data.splits: splits
  train: [3Dircadb+LiTS]
  test: [3Dircadb+LiTS, MSD8]
  external_splits: [train, val, test]
  scale:
    trainer: {max_epochs: 6, check_val_every_n_epoch: 1}
    data: {batch_size: 2, samples_per_epoch: 400}
    model:
      inputs: {spacing: 3.0, window: [-40, 160], points: 8000}
      augmentation: {motion.flip: false, drop_image: 0.3}
      optimiser: {name: muon, learning_rate: 0.005, weight_decay: 0.1, anneal: true}
  sizes:
    point_voxel:
      model.network: {widths: [16, 32, 32], resolutions: [32, 16, 8], decoder: [64, 64, 32]}
    monai_unet:
      model.network: {widths: [16, 32, 48, 64], norm: batch}
      model.inputs.grid: [32, 32, 32]
    uxnet:
      model.network: {width: 6}
      model.inputs.grid: [32, 32, 32]
    swin_unetr:
      model.network: {width: 12, depths: [1, 1, 1, 1], window: 4, norm: batch}
      model.inputs.grid: [32, 32, 32]
    dual_attention:
      model.network: {widths: [8, 16, 32, 48]}
      model.inputs.grid: [32, 32, 32]
    pointnet2:
      model.network:
        centres: [128, 32]
        radii: [[0.1, 0.2], [0.4, 0.8]]
        neighbours: [[16, 32], [16, 32]]
        widths: [[16, 32], [32, 64]]
        summary: [64, 128]
        decoder: [[64], [64], [64, 32]]
        head: 32
        dropout: 0.2
