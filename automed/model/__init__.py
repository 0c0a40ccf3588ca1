"""The exported model: predicting with it, storing it, its formula and its SHAP values."""
