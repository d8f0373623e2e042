title: Network, loss and training set for the landmarks (Abbas et al. 2025, tables 1 and 2)
paper: midline
scoring: landmarks
measures: [chamfer_mm, ridge_mm, ligament_mm, missed]
base: landmarks
# The learning rates and weights are those of the paper's text.
datasets:
  Combined: {}
  P2ILF:
    data:
      class_path: landmarks.data.modules.P2ilf
      root: data
      splits: experiments/p2ilf  # the paper does not say which two patients validate
      batch_size: 7
    model: {learning_rate: 0.0005, midline: {cross_entropy: 0.25, ridge: 0.75, ligament: 0}}
test: [Combined, P2ILF]
main: pointnet2_midline
methods:
  pointnet2_midline: {model.loss: midline}
  pointnet2_weighted: {model.loss: weighted}
  pointnet2_nll: {model.loss: nll}
  pointnet_midline: {model.loss: midline, model.network.name: pointnet}
  pointnet_weighted: {model.loss: weighted, model.network.name: pointnet}
  pointnet_nll: {model.loss: nll, model.network.name: pointnet}
  # Not in the paper. One version of its authors' code widens the labels by 15 mm.
  dilated_midline: {model.loss: midline, model.dilation_mm: 15}
  dilated_weighted: {model.loss: weighted, model.dilation_mm: 15}
  # At the paper's sharpness, the loss is lower for a blob at the ridge's centre than for the ridge.
  sharp_midline: {model.loss: midline, model.midline: {snapping: 50, projection: 50}}

reduced:
  no_data: {P2ILF: only one of its patients is public}
  external_splits: [train, val, test]
  scale:
    trainer: {max_epochs: 40, check_val_every_n_epoch: 1, callbacks: []}
    data: {batch_size: 8, samples_per_epoch: 800}
    model: {points: 1536}
  sizes:
    pointnet:
      model.network: {widths: [32, 64, 128], decoder: [128, 64, 32]}
    pointnet2:
      model.network:
        centres: [256, 64]
        neighbours: [[16, 32], [16, 32]]
        widths: [[16, 32], [32, 64]]
        summary: [64, 128]
        decoder: [[64], [64], [64, 64]]
        head: 32
        dropout: 0.1
