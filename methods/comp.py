"""COMP (COMPLETER): contrastive prediction between two views.

Lin, Gou, Liu, Li, Lv, Peng: "COMPLETER: Incomplete Multi-view Clustering via Contrastive
Prediction", CVPR 2021. The defaults follow XLearning-SCU/2021-CVPR-Completer at ad37110.
"""

from scipy.stats import loguniform
from torch import Tensor

from imvc.methods import CrossViewMethod, Weight, load_presets, needs, nn


class COMP(CrossViewMethod):
    """COMP (COMPLETER): contrastive prediction between two views (Lin et al., CVPR 2021).

    It maximises the mutual information between the views' latents, and learns to predict each from
    the other. The other parameters are those of `CrossViewMethod`.

    Parameters
    ----------
    lambda_cl
        The weight of CL, the contrastive loss on the latents' mutual information.
    lambda_rec
        The weight of REC, the reconstruction loss.
    lambda_pre
        The weight of PRE, the cross-view prediction loss.
    alpha
        The weight of the entropies in CL, which is −I(P) − α(H(a) + H(b)) for the joint
        distribution P and its marginals a and b.
    """

    lambda_cl: Weight = 1.0
    lambda_rec: Weight = 0.1
    lambda_pre: Weight = 0.1
    alpha: Weight = 9.0

    title = "COMP"
    presets = load_presets("comp")
    replayable = True
    loss_terms = {"rec": "lambda_rec", "cl": "lambda_cl", "pre": "lambda_pre"}
    search_space = CrossViewMethod.search_space | {
        "latent_dim": [16, 32, 64, 128, 256],
        "lambda_rec": loguniform(0.01, 1),
        "lambda_pre": loguniform(0.01, 1),
    }
    needs_of_data = (needs.two_views, needs.complete_samples)
    prediction_term = "pre"
    last_batch = "keep"

    def losses(self, batch: list[Tensor], predicting: bool) -> dict[str, Tensor]:
        """Return a batch's weighted REC and CL, and PRE if `predicting`."""
        latents = self.network_(batch)
        terms = {}
        if self.lambda_rec:
            terms["rec"] = self.lambda_rec * self.reconstruction_error(batch, latents)
        if self.lambda_cl:
            contrast = nn.mutual_information_loss(latents[0], latents[1], self.alpha + 1)
            terms["cl"] = self.lambda_cl * contrast
        if predicting:
            terms["pre"] = self.lambda_pre * self.prediction_error(latents)
        return terms
