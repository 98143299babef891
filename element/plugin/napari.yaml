name: element-vessels
display_name: ELEMENT
categories: [Annotation, Segmentation]
contributions:
  commands:
    - id: element-vessels.widget
      title: Segment retinal vessels
      python_name: element.plugin.widget:VesselWidget
    - id: element-vessels.reader
      title: Open a retinal image
      python_name: element.plugin.reader:get_reader
  widgets:
    - command: element-vessels.widget
      display_name: Vessels
  readers:
    - command: element-vessels.reader
      filename_patterns:
        ["*.bmp", "*.dcm", "*.dicom", "*.gif", "*.j2k", "*.jp2", "*.jpeg", "*.jpg", "*.pgm",
         "*.pgm.gz", "*.png", "*.pnm", "*.ppm", "*.ppm.gz", "*.tif", "*.tiff", "*.webp"]
