# Not Wang et al.'s method: no network is trained. An SVM stands in for the ResNet, and its
# settings for the augmentation policies, so that the paper's protocol can be run.
trials: 12
classifier:
  rbf_svm:
    import: sklearn.svm:SVC
    C: {low: 0.3, high: 300.0, log: true}
stacks:
  - {meta: mean, share: 0.01}  # The best pipeline alone.
