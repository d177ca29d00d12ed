from tokenmill.load.formats.vocab_txt import read_word_list as read_word_list
