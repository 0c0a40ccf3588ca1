title: ResNet with AutoAugment (Wang et al.)
studied: BreaKHis, 7,909 images
dataset: breakhis
most_rows: 100000
metrics: [accuracy, patient_accuracy, sensitivity, roc_auc]
compared_on: [accuracy, patient_accuracy, sensitivity, roc_auc]
models:
  - {name: AutoAugment, steps: {augment: auto}, reported: ResNet with AutoAugment (Wang et al.)}
  - {name: Manual augmentation, steps: {augment: manual}}
  - {name: No augmentation, steps: {augment: none}}
protocols:
  - description: a random 6:2:2 split by image, with the five policies chosen on the test set
    test_share: 0.2
    winner_on_test: true
leak_free: a 6:2:2 split by patient, with the policies chosen on the validation part
ours: the network's depth and training, and a linear layer on the frozen network in place of a
  small AlexNet for each policy
notes:
  - The paper puts its accuracy about 0.008 above manual augmentation and 0.015 above none. It does
    not say whether that is by image or by patient.
