name: napari-fmriclust
display_name: napari-fmriclust
categories: [Segmentation, Measurement, IO]
contributions:
  commands:
    - id: napari-fmriclust.modularity
      title: Cluster a run by modularity
      python_name: napari_fmriclust.viewer.widgets.methods:ModularityWidget
    - id: napari-fmriclust.dmon
      title: Cluster a run by DMoN
      python_name: napari_fmriclust.viewer.widgets.methods:DMoNWidget
    - id: napari-fmriclust.consensus
      title: Combine clusterings by consensus
      python_name: napari_fmriclust.viewer.widgets.methods:ConsensusWidget
    - id: napari-fmriclust.group
      title: Cluster several people together
      python_name: napari_fmriclust.viewer.widgets.group:GroupWidget
    - id: napari-fmriclust.inspector
      title: Inspect a map
      python_name: napari_fmriclust.viewer.inspector.widget:InspectorWidget
    - id: napari-fmriclust.views
      title: Show three planes, or the sides of the cortex
      python_name: napari_fmriclust.viewer.widgets.views:ViewsWidget
    - id: napari-fmriclust.study
      title: Browse a study's maps
      python_name: napari_fmriclust.viewer.widgets.study:StudyWidget
    - id: napari-fmriclust.read
      title: Open a brain image in world millimetres
      python_name: napari_fmriclust.viewer.files.reader:get_reader
    - id: napari-fmriclust.write
      title: Save labels as NIfTI
      python_name: napari_fmriclust.viewer.files.saving:write_labels
    - id: napari-fmriclust.write_image
      title: Save an image as NIfTI
      python_name: napari_fmriclust.viewer.files.saving:write_image
    - id: napari-fmriclust.write_surface
      title: Save a surface layer as CIFTI or GIFTI
      python_name: napari_fmriclust.viewer.files.saving:write_surface
    - id: napari-fmriclust.surface_sample
      title: Simulate a run on the cortex
      python_name: napari_fmriclust.viewer.widgets.sample:simulated_surface_run
    - id: napari-fmriclust.sample
      title: Simulate a run
      python_name: napari_fmriclust.viewer.widgets.sample:simulated_run
  widgets:
    - command: napari-fmriclust.modularity
      display_name: Modularity clustering
      tabify: true
    - command: napari-fmriclust.dmon
      display_name: DMoN clustering
      tabify: true
    - command: napari-fmriclust.consensus
      display_name: Consensus clustering
      tabify: true
    - command: napari-fmriclust.group
      display_name: Group clustering
      tabify: true
    - command: napari-fmriclust.inspector
      display_name: Cluster inspector
      tabify: true
    - command: napari-fmriclust.study
      display_name: Study browser
      tabify: true
    - command: napari-fmriclust.views
      display_name: Brain views
      default_dock_area: bottom
  readers:
    - command: napari-fmriclust.read
      accepts_directories: true
      filename_patterns:
        ["*.nii", "*.nii.gz", "*.nii.bz2", "*.hdr", "*.hdr.gz", "*.img", "*.img.gz", "*.mgz", "*.mgh",
         "*.head", "*.brik", "*.brik.gz", "*.mnc", "*.par", "*.rec", "*.gii", "*.gii.gz", "*.annot",
         "*.label"]
  writers:
    - command: napari-fmriclust.write
      display_name: NIfTI labels
      layer_types: [labels]
      filename_extensions: [.nii.gz, .nii]
    - command: napari-fmriclust.write_image
      display_name: NIfTI image
      layer_types: [image]
      filename_extensions: [.nii.gz, .nii]
    - command: napari-fmriclust.write_surface
      display_name: CIFTI or GIFTI
      layer_types: [surface]
      filename_extensions: [.dlabel.nii, .label.gii, .dscalar.nii, .shape.gii]
  sample_data:
    - command: napari-fmriclust.sample
      key: simulated_run
      display_name: Simulated run on the MNI template
    - command: napari-fmriclust.surface_sample
      key: simulated_surface_run
      display_name: Simulated run on the cortex
