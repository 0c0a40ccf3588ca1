"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Dataset = Annotated[
    str, Option(help="A table, a manifest or folder of images, or a name from `automed datasets`.")
]
Target = Annotated[str | None, Option(help="The column with the diagnosis.")]
Positive = Annotated[str | None, Option(help="The class that counts as ill.")]
Group = Annotated[str | None, Option(help="The column that names each row's patient.")]
NoGroup = Annotated[bool, Option("--no-group", help="Every row is another patient.")]
Id = Annotated[str | None, Option("--id", help="The column that names each row.")]
Drop = Annotated[list[str] | None, Option(help="Columns to leave out: a,b or 'shape_*'.")]
Keep = Annotated[list[str] | None, Option(help="Columns to use although automed would not.")]
Sheet = Annotated[str | None, Option(help="The workbook's sheet.")]
Join = Annotated[Path | None, Option(help="A second table to merge by id.")]
On = Annotated[str | None, Option(help="The id columns of --join: COLUMN or LEFT=RIGHT.")]
Site = Annotated[str | None, Option(help="The column that names the hospital.")]
Test = Annotated[Path | None, Option(help="An external cohort, scored once at the end.")]
TestSite = Annotated[str | None, Option(help="The site to hold out as that cohort.")]
TestIds = Annotated[
    str | None, Option(help="'distinct': equal ids in the two cohorts are different people.")
]

Features = Annotated[
    str | None,
    Option(help="Image feature sets, with commas between; `automed datasets` lists them."),
]
Data = Annotated[Path | None, Option(help="A public cohort's download, or the images' folder.")]
Image = Annotated[str | None, Option(help="The manifest's image column.  [default: image]")]
Mask = Annotated[str | None, Option(help="The manifest's mask column.  [default: mask]")]
Spacing = Annotated[str | None, Option(help="The manifest's column of pixel sizes.")]
Up = Annotated[str | None, Option(help="A surface scan's upward axis, such as y or -z.")]
Front = Annotated[str | None, Option(help="A surface scan's forward axis.")]

Backbone = Annotated[
    str | None,
    Option(help="resnet18, resnet50, dinov2, hf:NAME or hf:FOLDER.  [default: resnet18]"),
]
Epochs = Annotated[int | None, Option(help="The most passes over the images.  [default: 30]")]
Policies = Annotated[int | None, Option(help="Augmentation policies to try.  [default: 48]")]
Sampler = Annotated[str | None, Option(help="Of policies: tpe, ppo or random.  [default: tpe]")]

Threshold = Annotated[str, Option(help="youden, a risk, or sensitivity=0.95.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show what was understood; stop.")]
Trials = Annotated[int | None, Option(help="Pipelines to try in each study.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Jobs = Annotated[int | None, Option(help="Processes.  [default: one a core, up to 8]")]
OutFolder = Annotated[Path | None, Option(help="The results folder.  [default: under results/]")]
UploadArtifacts = Annotated[
    bool,
    Option("--upload-artifacts", help="Send the model and report to a remote MLflow server too."),
]
