title: "Table 5: comparison with other methods on UCF11"
paper: The 3DCNN. Vrskova et al., Applied Sciences, 2022.
datasets: [ucf11]
overrides: # The paper crops its frames, and its pixels stay between 0 and 255.
  [model=cnn3d, split.test=0.2, split.val=0.1, callbacks=last_epoch, clip.aspect=null, clip.mean=0, clip.std=0.0039216]

published:
  - {where: {data: ucf11}, accuracy: 0.852}
cited:
  Motion features (the paper's reference 7): 0.654
  Static features (reference 7): 0.631
  Hybrid features (reference 7): 0.712
  The authors' earlier 3DCNN (reference 22): 0.29
notes:
  - "For UCF11 the paper states 85.2%, but its own confusion matrix gives 240/314 = 76.4%, and its section 3.3 gives 74.2%."
  - The paper used 1,160 UCF11 videos. The release has 1,600.
  - The cited methods have no predictions to pair with ours, so the claim to beat them is not tested.
