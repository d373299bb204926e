name: napari-fmriclust
display_name: napari-fmriclust
categories: [Segmentation, Measurement, IO]
contributions:
  commands:
    - id: napari-fmriclust.modularity
      title: Cluster a run by modularity
      python_name: napari_fmriclust.viewer.widgets:ModularityWidget
    - id: napari-fmriclust.dmon
      title: Cluster a run by DMoN
      python_name: napari_fmriclust.viewer.widgets:DMoNWidget
    - id: napari-fmriclust.consensus
      title: Combine clusterings by consensus
      python_name: napari_fmriclust.viewer.widgets:ConsensusWidget
    - id: napari-fmriclust.inspector
      title: Inspect a map
      python_name: napari_fmriclust.viewer.inspector:InspectorWidget
    - id: napari-fmriclust.read
      title: Open a brain image in world millimetres
      python_name: napari_fmriclust.viewer.files:get_reader
    - id: napari-fmriclust.write
      title: Save labels as NIfTI
      python_name: napari_fmriclust.viewer.files:write_labels
    - id: napari-fmriclust.sample
      title: Simulate a run
      python_name: napari_fmriclust.viewer.sample:simulated_run
  widgets:
    - command: napari-fmriclust.modularity
      display_name: Modularity clustering
    - command: napari-fmriclust.dmon
      display_name: DMoN clustering
    - command: napari-fmriclust.consensus
      display_name: Consensus clustering
    - command: napari-fmriclust.inspector
      display_name: Cluster inspector
  readers:
    - command: napari-fmriclust.read
      accepts_directories: false
      filename_patterns:
        ["*.nii", "*.nii.gz", "*.nii.bz2", "*.hdr", "*.hdr.gz", "*.img", "*.img.gz", "*.mgz", "*.mgh",
         "*.head", "*.brik", "*.brik.gz", "*.mnc", "*.par", "*.rec"]
  writers:
    - command: napari-fmriclust.write
      display_name: NIfTI labels
      layer_types: [labels]
      filename_extensions: [.nii.gz, .nii]
  sample_data:
    - command: napari-fmriclust.sample
      key: simulated_run
      display_name: Simulated run on the MNI template
