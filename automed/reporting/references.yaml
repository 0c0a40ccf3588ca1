# Each work that a report may cite, by its citation in the text.
Akiba et al., 2019: >-
  Akiba T, Sano S, Yanase T, Ohta T, Koyama M. Optuna: a next-generation hyperparameter
  optimization framework. Proc KDD 2019:2623-2631.
Batista et al., 2004: >-
  Batista GEAPA, Prati RC, Monard MC. A study of the behavior of several methods for balancing
  machine learning training data. SIGKDD Explor 2004;6:20-29.
Bergstra et al., 2011: >-
  Bergstra J, Bardenet R, Bengio Y, Kégl B. Algorithms for hyper-parameter optimization. Adv
  Neural Inf Process Syst 2011;24:2546-2554.
Bland and Altman, 1986: >-
  Bland JM, Altman DG. Statistical methods for assessing agreement between two methods of clinical
  measurement. Lancet 1986;327:307-310.
Breiman, 2001: >-
  Breiman L. Random forests. Mach Learn 2001;45:5-32.
Chawla et al., 2002: >-
  Chawla NV, Bowyer KW, Hall LO, Kegelmeyer WP. SMOTE: synthetic minority over-sampling technique.
  J Artif Intell Res 2002;16:321-357.
Chen and Guestrin, 2016: >-
  Chen T, Guestrin C. XGBoost: a scalable tree boosting system. Proc KDD 2016:785-794.
Cortes and Vapnik, 1995: >-
  Cortes C, Vapnik V. Support-vector networks. Mach Learn 1995;20:273-297.
Cox, 1972: >-
  Cox DR. Regression models and life-tables. J R Stat Soc B 1972;34:187-220.
Cubuk et al., 2019: >-
  Cubuk ED, Zoph B, Mané D, Vasudevan V, Le QV. AutoAugment: learning augmentation strategies from
  data. Proc CVPR 2019:113-123.
DeLong et al., 1988: >-
  DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more correlated
  receiver operating characteristic curves: a nonparametric approach. Biometrics 1988;44:837-845.
Duan, 1983: >-
  Duan N. Smearing estimate: a nonparametric retransformation method. J Am Stat Assoc
  1983;78:605-610.
Edwards and Hsu, 1983: >-
  Edwards DG, Hsu JC. Multiple comparisons with the best treatment. J Am Stat Assoc
  1983;78:965-971.
Efron, 1977: >-
  Efron B. The efficiency of Cox's likelihood function for censored data. J Am Stat Assoc
  1977;72:557-565.
Fine and Gray, 1999: >-
  Fine JP, Gray RJ. A proportional hazards model for the subdistribution of a competing risk. J Am
  Stat Assoc 1999;94:496-509.
Friedman, 2001: >-
  Friedman JH. Greedy function approximation: a gradient boosting machine. Ann Stat
  2001;29:1189-1232.
Graf et al., 1999: >-
  Graf E, Schmoor C, Sauerbrei W, Schumacher M. Assessment and comparison of prognostic
  classification schemes for survival data. Stat Med 1999;18:2529-2545.
Han et al., 2005: >-
  Han H, Wang WY, Mao BH. Borderline-SMOTE: a new over-sampling method in imbalanced data sets
  learning. Proc ICIC 2005:878-887.
Harrell et al., 1996: >-
  Harrell FE, Lee KL, Mark DB. Multivariable prognostic models: issues in developing models,
  evaluating assumptions and adequacy, and measuring and reducing errors. Stat Med
  1996;15:361-387.
He et al., 2008: >-
  He H, Bai Y, Garcia EA, Li S. ADASYN: adaptive synthetic sampling approach for imbalanced
  learning. Proc IJCNN 2008:1322-1328.
He et al., 2016: >-
  He K, Zhang X, Ren S, Sun J. Deep residual learning for image recognition. Proc CVPR 2016:770-778.
Johnson et al., 2007: >-
  Johnson WE, Li C, Rabinovic A. Adjusting batch effects in microarray expression data using
  empirical Bayes methods. Biostatistics 2007;8:118-127.
Ke et al., 2017: >-
  Ke G, Meng Q, Finley T, et al. LightGBM: a highly efficient gradient boosting decision tree. Adv
  Neural Inf Process Syst 2017;30:3146-3154.
Kennedy and Eberhart, 1997: >-
  Kennedy J, Eberhart RC. A discrete binary version of the particle swarm algorithm. Proc IEEE Int
  Conf Syst Man Cybern 1997;5:4104-4108.
Kononenko, 1994: >-
  Kononenko I. Estimating attributes: analysis and extensions of RELIEF. Proc ECML 1994:171-182.
Lei et al., 2018: >-
  Lei J, G'Sell M, Rinaldo A, Tibshirani RJ, Wasserman L. Distribution-free predictive inference for
  regression. J Am Stat Assoc 2018;113:1094-1111.
Lundberg and Lee, 2017: >-
  Lundberg SM, Lee SI. A unified approach to interpreting model predictions. Adv Neural Inf
  Process Syst 2017;30:4765-4774.
McCullagh, 1980: >-
  McCullagh P. Regression models for ordinal data. J R Stat Soc B 1980;42:109-142.
Nogueira et al., 2018: >-
  Nogueira S, Sechidis K, Brown G. On the stability of feature selection algorithms. J Mach Learn
  Res 2018;18(174):1-54.
Oquab et al., 2024: >-
  Oquab M, Darcet T, Moutakanni T, et al. DINOv2: learning robust visual features without
  supervision. Trans Mach Learn Res 2024.
Peng et al., 2005: >-
  Peng H, Long F, Ding C. Feature selection based on mutual information: criteria of
  max-dependency, max-relevance, and min-redundancy. IEEE Trans Pattern Anal Mach Intell
  2005;27:1226-1238.
Riley et al., 2020: >-
  Riley RD, Ensor J, Snell KIE, et al. Calculating the sample size required for developing a
  clinical prediction model. BMJ 2020;368:m441.
Shrout and Fleiss, 1979: >-
  Shrout PE, Fleiss JL. Intraclass correlations: uses in assessing rater reliability. Psychol Bull
  1979;86:420-428.
Therneau et al., 1990: >-
  Therneau TM, Grambsch PM, Fleming TR. Martingale-based residuals for survival models. Biometrika
  1990;77:147-160.
Tibshirani, 1996: >-
  Tibshirani R. Regression shrinkage and selection via the lasso. J R Stat Soc B 1996;58:267-288.
Tibshirani, 1997: >-
  Tibshirani R. The lasso method for variable selection in the Cox model. Stat Med
  1997;16:385-395.
Uno et al., 2011: >-
  Uno H, Cai T, Pencina MJ, D'Agostino RB, Wei LJ. On the C-statistics for evaluating overall
  adequacy of risk prediction procedures with censored survival data. Stat Med 2011;30:1105-1117.
Van Calster et al., 2019: >-
  Van Calster B, McLernon DJ, van Smeden M, Wynants L, Steyerberg EW. Calibration: the Achilles
  heel of predictive analytics. BMC Med 2019;17:230.
Varma and Simon, 2006: >-
  Varma S, Simon R. Bias in error estimation when using cross-validation for model selection. BMC
  Bioinformatics 2006;7:91.
Vickers and Elkin, 2006: >-
  Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating prediction models.
  Med Decis Making 2006;26:565-574.
Whitney, 1971: >-
  Whitney AW. A direct method of nonparametric measurement selection. IEEE Trans Comput
  1971;C-20:1100-1103.
Wilson, 1927: >-
  Wilson EB. Probable inference, the law of succession, and statistical inference. J Am Stat Assoc
  1927;22:209-212.
Wolbers et al., 2009: >-
  Wolbers M, Koller MT, Witteman JCM, Steyerberg EW. Prognostic models with competing risks: methods
  and application to coronary risk prediction. Epidemiology 2009;20:555-561.
Wolpert, 1992: >-
  Wolpert DH. Stacked generalization. Neural Netw 1992;5:241-259.
Youden, 1950: >-
  Youden WJ. Index for rating diagnostic tests. Cancer 1950;3:32-35.
Zwanenburg et al., 2019: >-
  Zwanenburg A, Leger S, Agolli L, et al. Assessing robustness of radiomic features by image
  perturbation. Sci Rep 2019;9:614.
Zwanenburg et al., 2020: >-
  Zwanenburg A, Vallières M, Abdalah MA, et al. The Image Biomarker Standardization Initiative:
  standardized quantitative radiomics for high-throughput image-based phenotyping. Radiology
  2020;295:328-338.
