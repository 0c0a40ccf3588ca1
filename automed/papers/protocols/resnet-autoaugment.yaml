title: ResNet with AutoAugment (Wang et al.)
studied: BreaKHis, 7,909 images
space: resnet-autoaugment-stand-in
stand_in_learner: No network is trained and nothing is augmented. An SVM on the features stands in
  for the ResNet, and its settings for the policies, so only the protocol is the paper's.
grid: 8
most_rows: 10000
metrics: [accuracy, patient_accuracy, sensitivity, roc_auc]
models:
  - {name: Stand-in SVM, reported: ResNet with AutoAugment (Wang et al.)}
protocols:
  - description: one random 6:2:2 split by image, with settings chosen on the test set
    test_share: 0.2
    validation_share: 0.25
    splits: 10
    settings_on: test
leak_free: the same 6:2:2 split by patient, with settings chosen on the validation part
notes:
  - The paper does not say whether its accuracy is by image or by patient.
