;;; org-agent-search.el --- Find entries by their words and their meaning -*- lexical-binding: t -*-

;;; Commentary:

;; This file has the command `org-agent-search'.  The kernel ranks the entries,
;; and `completing-read' offers them in that order while the user types.
;;
;; A hit is a position with a :marked_title and a :passage.  Each is a list of
;; strings, of which every second one was searched for.
;;
;; At most one question is on its way to the kernel, and the next is asked when
;; it is answered.  So answers come in order, and none piles up behind another.

;;; Code:

(require 'cl-lib)
(require 'org-agent-position)
(require 'org-agent-request)
(require 'org-agent-ui)
(require 'subr-x)

(declare-function icomplete-exhibit "icomplete")
(declare-function org-agent-sweep-entries "org-agent-sweep")
(declare-function vertico--exhibit "ext:vertico")
(defvar icomplete-compute-delay)
(defvar icomplete-hide-common-prefix)
(defvar icomplete-prospects-height)
(defvar icomplete-vertical-mode)
(defvar icomplete--scrolled-completions)
(defvar vertico--input)

(defvar org-agent-search-history nil
  "The words that have been searched for.")

(defconst org-agent-search--sweep-key "C-c C-s"
  "The key that sweeps the results, in the minibuffer.")

;;;; Hits

(defun org-agent-search--join (pieces &optional face)
  "Return PIECES as one line in FACE, with every second one marked as a match."
  (cl-loop for piece in pieces
           for marked = nil then (not marked)
           ;; Emacs and a terminal disagree on the width of an emoji that has parts.
           for plain = (replace-regexp-in-string "[\ufe0f\u200d\U0001f3fb-\U0001f3ff]" "" piece t t)
           concat (propertize (replace-regexp-in-string "[ \0-\37]+" " "
                                                        (if (display-graphic-p) piece plain) t t)
                              'face (if marked 'match face))))

(defun org-agent-search--fit (text width)
  "Return TEXT in exactly WIDTH columns, cut around its first match."
  (let* ((start (or (text-property-any 0 (length text) 'face 'match text) 0))
         (end (next-single-property-change start 'face text (length text)))
         (before (string-width (substring text 0 start))))
    (when (and (> (string-width text) width) (> before (/ width 3))
               (>= (string-width (substring text 0 end)) width))
      (setq text (concat "…" (truncate-string-to-width
                              text most-positive-fixnum
                              (min (- before (/ width 3)) (- (string-width text) width -1))))))
    (truncate-string-to-width text width nil ?\s "…")))

(defun org-agent-search--label (hit)
  "Return the line by which HIT is chosen: its title, its passage and its place."
  (let* ((width (max 40 (- (window-width (minibuffer-window)) 3)))
         (room (- width (/ width 6)))
         (todo (or (org-agent-position-keyword hit) ""))
         (title (org-agent-search--join (plist-get hit :marked_title)))
         ;; A passage that has none of the words gets only what the title leaves.
         (wanted (if (plist-get hit :passage_offset) 0 (string-width (concat todo title))))
         (left (min room (max wanted (/ (* width 3) 8))))
         (file (string-remove-suffix ".org" (file-name-nondirectory (plist-get hit :file))))
         (place (org-agent-position-label (list :file file :olp (last (butlast (plist-get hit :olp)))))))
    (when (< (- room left) 12) (setq left room))
    (concat todo (org-agent-search--fit title (max 8 (- left (string-width todo)))) "  "
            (when (< left room)
              (concat (org-agent-search--fit (org-agent-search--join (plist-get hit :passage) 'shadow)
                                             (- room left 2))
                      "  "))
            (propertize (truncate-string-to-width place (- width room 2) nil nil "…")
                        'face 'completions-annotations))))

(defun org-agent-search--visit (hit)
  "Go to HIT, and there to the first word of its passage that was searched for."
  (org-agent-position-visit hit)
  (when (and (derived-mode-p 'org-mode) (not (equal (plist-get hit :passage) '(""))))
    (when (plist-get hit :heading) (org-agent-ui-reveal 'entry))
    (when-let* ((offset (plist-get hit :passage_offset))
                (case-fold-search t))
      (let ((line (org-with-wide-buffer (line-beginning-position (1+ offset)))))
        (when (> line (point-max)) (widen))
        (goto-char line))
      (when (search-forward (or (cadr (plist-get hit :passage)) "") (line-end-position) t)
        (goto-char (match-beginning 0)))
      (org-agent-search--unfold))))

(defun org-agent-search--unfold ()
  "Open the drawers and blocks that hide point."
  (save-excursion
    (end-of-line)
    (if (fboundp 'org-fold-show-set-visibility)
        (org-fold-show-set-visibility 'local)
      (dolist (overlay (overlays-at (1- (point))))
        (when (memq (overlay-get overlay 'invisible) '(outline org-hide-block org-hide-drawer))
          (delete-overlay overlay))))))

(defun org-agent-search-choose (prompt hits)
  "Ask with PROMPT for one of HITS, which a search gave, and return it."
  (org-agent-ui-listing
    (org-agent-ui-choose prompt (mapcar (lambda (hit) (cons (org-agent-search--label hit) hit)) hits))))

;;;; Searching while the user types

(cl-defstruct (org-agent-search--live (:constructor org-agent-search--live) (:copier nil))
  "A search in the minibuffer."
  (buffer nil :documentation "The minibuffer, while it is open.")
  (typed "" :documentation "Its last text that was not a hit's label.")
  (asked "" :documentation "The text that the kernel was last asked about.")
  (waiting nil :documentation "Non-nil until it has answered that.")
  (answered "" :documentation "The text that the labels are for, or nil if the search failed.")
  (labels nil :documentation "The labels of the hits that are shown, the best first.")
  (hits (make-hash-table :test #'equal) :documentation "The hit of each label ever shown."))

(defun org-agent-search--all (_string table predicate _point)
  "Return all that is in TABLE and passes PREDICATE, whatever has been typed."
  (all-completions "" table predicate))

(defun org-agent-search--try (string _table _predicate point)
  "Return STRING and POINT, as words do not complete to a label."
  (cons string point))

(defun org-agent-search--table (live)
  "Return the completion table of the labels that LIVE has at the time."
  (lambda (string predicate action)
    (pcase action
      ('metadata '(metadata (category . org-agent-search)
                            (display-sort-function . identity) (cycle-sort-function . identity)))
      ('t (mapcar #'copy-sequence
                  (seq-filter (or predicate #'always) (org-agent-search--live-labels live))))
      ('nil string)
      ('lambda t))))

(defun org-agent-search--question (text)
  "Return the arguments of a search for TEXT, whose last word may go on."
  (list :words text :typing t))

(defun org-agent-search--take (live text hits)
  "Make HITS, which were found for TEXT, those of LIVE."
  (let (labels)
    (dolist (hit hits)
      (let* ((label (org-agent-search--label hit)) (unique label) (count 1))
        (while (member unique labels) (setq unique (format "%s %d" label (cl-incf count))))
        (puthash unique hit (org-agent-search--live-hits live))
        (push unique labels)))
    (setf (org-agent-search--live-labels live) (nreverse labels)
          (org-agent-search--live-answered live) text)))

(defun org-agent-search--show (live remark)
  "Have the user's completion interface show the hits of LIVE, and then REMARK."
  (when-let* ((window (active-minibuffer-window))
              ((eq (window-buffer window) (org-agent-search--live-buffer live))))
    (with-selected-window window
      (setq completion-all-sorted-completions nil)
      ;; No interface has a public way to be told that its table has changed.
      (cond ((bound-and-true-p vertico--input)
             (setq vertico--input t)
             (vertico--exhibit))
            ((memq 'icomplete-post-command-hook post-command-hook)
             (setq icomplete--scrolled-completions nil)
             (icomplete-exhibit))
            ((org-agent-search--live-labels live) (org-agent-search--list))
            (t (minibuffer-hide-completions)))
      (let (message-log-max) (message (and remark "%s") remark)))))

(defun org-agent-search--list ()
  "List the hits in the window of completions, one to a line."
  (let ((completions-format 'one-column)
        (completion-show-help nil)
        ;; A window of one height does not jump at each key.
        (display-buffer-overriding-action
         `((display-buffer-reuse-window display-buffer-at-bottom)
           (window-height . ,(max 4 (/ (frame-height) 3))))))
    (minibuffer-completion-help)))

(defun org-agent-search--ask (live)
  "Ask the kernel about what is typed in LIVE, unless it is busy or has been asked."
  (let ((text (org-agent-search--live-typed live)))
    (cl-flet ((finish (answered hits remark)
                (setf (org-agent-search--live-waiting live) nil)
                (when (org-agent-search--live-buffer live)
                  (org-agent-search--take live answered hits)
                  (org-agent-search--show
                   live (and (equal text (org-agent-search--live-typed live)) remark))
                  (org-agent-search--ask live))))
      (unless (or (org-agent-search--live-waiting live) (equal text (org-agent-search--live-asked live)))
        (setf (org-agent-search--live-asked live) text
              (org-agent-search--live-waiting live) t)
        (if (string-blank-p text)
            (finish text nil nil)
          (org-agent-request 'search (org-agent-search--question text)
                             (lambda (hits) (finish text hits (unless hits "Nothing was found")))
                             (lambda (why) (finish nil nil (concat "The search failed: " why)))))))))

(defun org-agent-search--follow (live)
  "Take note of what is typed in LIVE, and have it searched for."
  (let ((text (minibuffer-contents-no-properties)))
    (unless (gethash text (org-agent-search--live-hits live))
      (setf (org-agent-search--live-typed live) text))
    (unless (input-pending-p) (org-agent-search--ask live))))

(defun org-agent-search--bind (&rest bindings)
  "Add BINDINGS, which alternate keys and commands, to this minibuffer."
  (use-local-map (make-composed-keymap nil (current-local-map)))
  (while bindings (local-set-key (kbd (pop bindings)) (pop bindings))))

(defun org-agent-search--set-up (live)
  "Make the current minibuffer that of LIVE."
  (setf (org-agent-search--live-buffer live) (current-buffer))
  ;; The user's styles would drop what fits by meaning or despite a typo, and sort the rest.
  (setq-local completion-styles-alist
              (cons '(org-agent-search org-agent-search--try org-agent-search--all "Every hit.")
                    completion-styles-alist)
              completion-styles '(org-agent-search)
              completion-category-defaults nil
              completion-category-overrides nil
              icomplete-compute-delay 0
              ;; A hit takes a whole line.
              truncate-lines t
              icomplete-vertical-mode t
              icomplete-prospects-height 25
              icomplete-hide-common-prefix nil
              redisplay-adhoc-scroll-in-resize-mini-windows nil)
  (org-agent-search--bind "SPC" #'self-insert-command "?" #'self-insert-command)
  (add-hook 'post-command-hook (lambda () (org-agent-search--follow live)) -50 t))

(defun org-agent-search--prompt (prompt live)
  "Show the hits of LIVE after PROMPT while the user types.  Return the last text."
  (org-agent-link-require-kernel)
  (unwind-protect
      (minibuffer-with-setup-hook (:append (lambda () (org-agent-search--set-up live)))
        ;; Ivy and Helm read a table once, and so would never show a hit.
        (let* ((completing-read-function #'completing-read-default)
               (history-add-new-input nil)
               (text (completing-read prompt (org-agent-search--table live)
                                      nil nil nil 'org-agent-search-history)))
          (unless (gethash text (org-agent-search--live-hits live))
            (setf (org-agent-search--live-typed live) text))
          text))
    (setf (org-agent-search--live-buffer live) nil)
    (unless (string-blank-p (org-agent-search--live-typed live))
      (add-to-history 'org-agent-search-history (org-agent-search--live-typed live)))))

(defun org-agent-search--found (live)
  "Return the hits for all that was typed in LIVE, and wait for them if need be."
  (let ((text (org-agent-search--live-typed live)))
    (when (string-blank-p text) (user-error "There is nothing to search for"))
    (or (if (equal text (org-agent-search--live-answered live))
            (mapcar (lambda (label) (gethash label (org-agent-search--live-hits live)))
                    (org-agent-search--live-labels live))
          (org-agent-request-now 'search (org-agent-search--question text)))
        (user-error "Nothing was found"))))

(defun org-agent-search--pick (prompt live)
  "Ask with PROMPT for words and one of their hits in LIVE, and return that."
  (let ((text (org-agent-search--prompt prompt live)))
    ;; The first label is also what RET takes before the hits of the last keys have come.
    (or (and (not (equal text (car (org-agent-search--live-labels live))))
             (gethash text (org-agent-search--live-hits live)))
        (car (org-agent-search--found live)))))

(defun org-agent-search-read (prompt)
  "Ask with PROMPT for words and an entry that they find.  Return its position."
  (org-agent-search--pick prompt (org-agent-search--live)))

(defun org-agent-search--sweep-live (live)
  "Sweep the hits for all that was typed in LIVE."
  (org-agent-sweep-entries (org-agent-search--live-typed live) (org-agent-search--found live)))

(defun org-agent-search-sweep-found (prompt)
  "Ask with PROMPT for words, and sweep all that they find."
  (let ((live (org-agent-search--live)))
    (org-agent-search--prompt prompt live)
    (org-agent-search--sweep-live live)))

;;;; The command

(defun org-agent-search--sweep ()
  "Leave the minibuffer, and sweep the results of the search."
  (interactive)
  (throw 'org-agent-search--sweep nil))

(defun org-agent-search--go (read sweep)
  "Go to the hit chosen by READ, or call SWEEP if the user presses that key.
READ is called with what its prompt is to say of the key."
  (if-let* ((hit (catch 'org-agent-search--sweep
                   (minibuffer-with-setup-hook
                       (:append (lambda ()
                                  (org-agent-search--bind org-agent-search--sweep-key
                                                          #'org-agent-search--sweep)))
                     (funcall read (format "%s sweeps" org-agent-search--sweep-key))))))
      (org-agent-search--visit hit)
    (funcall sweep)))

;;;###autoload
(defun org-agent-search (words)
  "Go to an entry that has WORDS, or means the same.
Interactively, or if WORDS is empty, show the results while you type.
With a prefix argument, or if WORDS is nil, offer the entries that are
related to the one at point.  The prompt names the key that sweeps the
results."
  (interactive (list (and (not current-prefix-arg) "")))
  (if (equal words "")
      (let ((live (org-agent-search--live)))
        (org-agent-search--go (lambda (hint) (org-agent-search--pick (format "Search (%s): " hint) live))
                              (lambda () (org-agent-search--sweep-live live))))
    (let ((hits (or (org-agent-request-now
                     'search (if words (list :words words) (list :like (org-agent-position-at-point))))
                    (user-error "Nothing was found"))))
      (org-agent-search--go
       (lambda (hint) (org-agent-search-choose (format "Go to (RET for the best, %s): " hint) hits))
       (lambda () (org-agent-sweep-entries (or words "related") hits))))))

(provide 'org-agent-search)
;;; org-agent-search.el ends here
