# The real TensorFlow 1.15, Gym 0.15.7 and Keras 2.2.4, for Linux on x86-64:
#
#     micromamba create --yes --file environment.yml      (or: mamba env create ..., conda env create ...)
#     micromamba run --name tf1 python train.py
#
# This is old software with known security holes. Use it only for code and files that you trust.
name: tf1
channels:
  - conda-forge
dependencies:
  - python=3.7.12
  - pip=24.0
  - setuptools=69.0.3
  - wheel=0.42.0
  - pip:
      - absl-py==2.1.0
      - astor==0.8.1
      - cloudpickle==1.2.2
      - future==1.0.0
      - gast==0.2.2
      - google-pasta==0.2.0
      - grpcio==1.62.3
      - gym==0.15.7
      - h5py==2.10.0
      - importlib-metadata==6.7.0
      - keras==2.2.4
      - keras-applications==1.0.8
      - keras-preprocessing==1.1.2
      - markdown==3.4.4
      - markupsafe==2.1.5
      - numpy==1.18.5
      - opt-einsum==3.3.0
      - protobuf==3.20.3
      - pyglet==1.5.0
      - pyyaml==6.0.1
      - scipy==1.5.4
      - six==1.17.0
      - tensorboard==1.15.0
      - tensorflow==1.15.5
      - tensorflow-estimator==1.15.1
      - termcolor==2.3.0
      - typing-extensions==4.7.1
      - werkzeug==2.2.3
      - wrapt==1.16.0
      - zipp==3.15.0
