"""Which tokenizer class goes with which `model_type` in transformers 5.27."""

GENERIC = "TokenizersBackend"

_GENERIC_TYPES = (
    "EvollaModel arctic aria beam bigbird_pegasus canary chatlm cohere_asr ernie4_5 ernie4_5_moe flex_olmo fuyu "
    "glm glm4 glm4_moe glm4_moe_lite glm4v glm4v_moe glm_image glmasr got_ocr2 gpt_bigcode gradium_phonon_tts "
    "granite granitemoe granitemoehybrid granitemoeshared h2ovl_chat hyperclovax hyperclovax_vlm internlm2 "
    "internlm3 iquestcoder jamba kimi_k25 kimi_linear kosmos-2 llava llava_next mimo_v2_flash minicpm3 "
    "minicpm_ocr minicpmv minicpmv4_6 minicpmv4_7 minimax_m2 ministral ministral3 mistral mistral3 "
    "mistral_large4 mixtral modernbert modernbert-decoder molmo molmo2 nemo_speechlm nemotron nvfp4 "
    "nystromformer olmo2 olmo3 olmo_hybrid omniasr opencua openvla paddleocr_vl pegasus_x persimmon phi3 phi3_v "
    "phimoe pix2struct pixtral pocket_tts smolvlm stablelm step3_vl umt5 vipllava voxtral voxtral_realtime "
    "xlm-roberta-xl"
)
# A family is a class's name without "Tokenizer". Each of these has one model type: its name in lower case.
_NAMESAKES = (
    "Barthez Bartpho Bertweet BioGpt Blenderbot ByT5 CTRL Camembert Canine Clvp CpmAnt Cpm Deberta Dia Ergo Esm FNet "
    "FSMT Flaubert Funnel Herbert LED LayoutLMv2 LayoutLMv3 LayoutXLM Luke Lxmert MBart50 MBart MLuke MPNet Marian "
    "MarkupLM MobileBert Mvp MyT5 PLBart Pegasus Perceiver Phobert ProphetNet Rag Reformer RemBert RoFormer Siglip2 "
    "Siglip SpeechT5 Splinter Tapas Tipsv2 Udop VideoPrism Vits Whisper XGLM XLM XLNet"
)
_TYPES_BY_FAMILY = {
    **{family: family.lower() for family in _NAMESAKES.split()},
    "Albert": "albert yoso",
    "Bart": "florence2",
    "BertGeneration": "bert-generation",
    "BertJapanese": "bert-japanese",
    "Bert": (
        "align bark bert blip bros chinese_clip convbert distilbert electra ernie flava git grounding-dino "
        "layoutlm megatron-bert mm-grounding-dino nezha nomic_bert qdqbert realm retribert squeezebert tvp vilt "
        "visual_bert"
    ),
    "BigBird": "big_bird",
    "BlenderbotSmall": "blenderbot-small",
    "CLIP": "aimv2 clip clipseg groupvit omdet-turbo oneformer owlv2 owlvit sam3 sam3_video xclip",
    "CodeLlama": "code_llama",
    "Cohere": "aya_vision cohere cohere2",
    "DPRQuestionEncoder": "dpr",
    "DebertaV2": "deberta-v2",
    "Esmc": "esmc esmfold2",
    "FastSpeech2Conformer": "fastspeech2_conformer",
    "GPT2": (
        "blip-2 codegen dbrx emu3 gpt2 gpt_neo gptj hyperclovax_vision_v2 instructblip instructblipvideo jais2 "
        "opt phi starcoder2"
    ),
    "GPTNeoXJapanese": "gpt_neox_japanese",
    "GPTNeoX": "falcon_mamba gpt_neox mamba mamba2 mpt olmo olmoe rwkv xlstm",
    "GPTSw3": "gpt-sw3",
    "Gemma": (
        "diffusion_gemma gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma shieldgemma2 t5gemma zaya"
    ),
    "Lasr": "lasr_ctc lasr_encoder",
    "Llama": "idefics idefics2",
    "M2M100": "m2m_100",
    "Mgpstr": "mgp-str",
    "Nllb": "nllb nllb-moe",
    "Nougat": "nougat pp_formulanet",
    "OpenAIGPT": "openai-gpt",
    "Parakeet": (
        "granite_speech5_ctc nemotron3_5_asr nemotron_asr_streaming omniasr_ctc parakeet_ctc parakeet_rnnt parakeet_tdt"
    ),
    "Qwen2": (
        "audioflamingo3 colqwen2 cosmos3_omni dots3_note fun_asr_nano hunyuan_vl internvl lighton_ocr "
        "llava_onevision1_5 moss_transcribe_diarize ovis2 qianfan_ocr qwen2 qwen2_5_omni qwen2_5_vl qwen2_audio "
        "qwen2_moe qwen2_vl qwen3 qwen3_asr qwen3_moe qwen3_next qwen3_omni_moe qwen3_vl qwen3_vl_moe vibevoice"
    ),
    "Qwen3_5": (
        "qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_text qwen4 qwen4_exp qwen4_moe qwen4_moe_text qwen4_text"
    ),
    "RoCBert": "roc_bert",
    "Roberta": "bart bridgetower clap data2vec-text ibert lilt longformer mega mra roberta roberta-prelayernorm",
    "SeamlessM4T": "seamless_m4t seamless_m4t_v2",
    "Speech2Text": "speech_to_text",
    "T5": "mt5 musicgen musicgen_melody switch_transformers t5",
    "Wav2Vec2CTC": "data2vec-audio hubert unispeech unispeech-sat wav2vec2 wav2vec2-bert wav2vec2-conformer",
    "Wav2Vec2PhonemeCTC": "wav2vec2_phoneme",
    "XLMRoberta": "gte jina_embeddings_v3 metaclip_2 trocr xlm-roberta xmod",
}
CLASS_BY_TYPE = dict.fromkeys(_GENERIC_TYPES.split(), GENERIC) | {
    model_type: f"{family}Tokenizer" for family, types in _TYPES_BY_FAMILY.items() for model_type in types.split()
}

# Published folders of these types often name the wrong class, so the type overrules them.
_OVERRULING = (
    "arctic chatlm cohere_asr ernie4_5 ernie4_5_moe fuyu h2ovl_chat hyperclovax hyperclovax_vision_v2 "
    "hyperclovax_vlm internlm2 internlm3 iquestcoder jamba llava llava_next minicpm3 minicpmv minimax_m2 "
    "modernbert modernbert-decoder molmo molmo2 nemotron nvfp4 opencua openvla paddleocr_vl phi3 phi3_v phimoe "
    "qwen2 qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen4_exp siglip2 smolvlm step3_vl vipllava"
)
OVERRULING_TYPES = frozenset(_OVERRULING.split())

# These name a tokenizer but no architecture, so in config.json they do not choose a class by themselves.
_TOKENIZER_ONLY = (
    "barthez bartpho bert-japanese bertweet byt5 code_llama cpm herbert mbart50 mega mluke myt5 nezha nllb "
    "phobert qdqbert realm retribert wav2vec2_phoneme"
)
TOKENIZER_ONLY_TYPES = frozenset(_TOKENIZER_ONLY.split())
